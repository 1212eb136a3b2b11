from medsys.cli.summaries import print_table


def test_a_name_in_a_table_cannot_steer_the_terminal_or_reorder_its_row(capsys):
    print_table("Events", ["event", "AUC"], [["a\x1b[2Jb\u202ec\u2028d", "0.5"]])
    assert r"a\x1b[2Jb\u202ec\u2028d" in capsys.readouterr().out
