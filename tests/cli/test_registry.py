import re

from tests.cli.arguments import FIT, HOUSES, NEW_SALES


def test_a_models_life(run, where):
    name = f"life{where[0]}"
    assert f"{name}@1 predicts price" in run("fit", HOUSES, "--model", name, *FIT, *where).out
    run("promote", f"{name}@1", *where)
    updated = run("update", NEW_SALES, "--model", name, *where).out
    assert "Added 200 rows" in updated
    assert re.search("new rows, before +200", updated)
    run("export", f"{name}@2", "-o", "exported", *where)
    run("import", name, "exported", *where)
    assert "is now version 3" in run("promote", f"{name}@3", *where).out
    assert "is now version 1" in run("rollback", name, *where).out  # not 2, which never went live
    assert "no earlier version" in run("rollback", name, *where, code=1).err
    assert re.search(rf"{name}@1 +production", run("versions", name, *where).out)
    run("unalias", name, "production", *where)
    assert "Deleted 3 versions" in run("delete", name, "--all", *where).out
