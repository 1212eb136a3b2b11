"""Checks that a plugin keeps the contract of its kind."""

from medsys.testing.runner import CHECKS, ContractError, check_plugin

__all__ = ["CHECKS", "ContractError", "check_plugin"]
