"""What each kind of plugin must provide.

A part's constructor only stores its parameters, which are JSON values. What it learns goes in
attributes that end in an underscore. Its `version` rises whenever its output changes.
"""
