"""`python -m jmreport` is the `jmreport` command."""

from jmreport.cli import app

app(prog_name="jmreport")
