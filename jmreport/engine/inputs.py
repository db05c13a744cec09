"""What a run folder holds before anything is computed, and the plan that a rerun makes of it."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from jmreport.data import Exclusion, build_cohort
from jmreport.data.storage.stored import DataIndex, StoredData, stored_rows
from jmreport.engine.planning import Plan, plan_for
from jmreport.engine.provenance.git import commit_of
from jmreport.engine.provenance.software import software
from jmreport.engine.report_inputs import read_report_inputs
from jmreport.errors import Altered
from jmreport.results.folder import DATA_INDEX, PROVENANCE, RESOLVED_SPEC, SPEC, RunFolder
from jmreport.results.provenance import InputFile, Provenance
from jmreport.results.tables import as_csv
from jmreport.spec import load_spec

OUTPUT = Path("output")


def open_folder(
    planned: Plan, out: Path | str | None, command: str, formats: tuple[str, ...] | None = None
) -> RunFolder:
    """A new run folder that holds the spec, the data used and where they came from."""
    spec_file, data = planned.spec_file, planned.cohort.as_stored()
    commit, dirty = commit_of(spec_file)
    default = OUTPUT / spec_file.spec.study.id
    folder = RunFolder.under(default) if out is None else RunFolder.at(Path(out))
    folder.write(SPEC, spec_file.content)
    folder.write(RESOLVED_SPEC, spec_file.resolved_yaml().encode())
    for name, content in read_report_inputs(spec_file).items():
        folder.write(name, content)
    for name, content in data.contents.items():
        folder.write(f"data/{name}", content)
    folder.store(DATA_INDEX, data.index)
    for name, table in planned.exclusion_tables.items():
        folder.write(f"tables/{name}.csv", as_csv(table))
    provenance = Provenance(
        **dict(software()),
        inputs=input_files(planned),
        command=command,
        started=datetime.now(UTC).replace(microsecond=0),
        git_commit=commit,
        git_dirty=dirty,
        formats=formats,
        stored=folder.hashes(folder.names()),
    )
    folder.store(PROVENANCE, provenance)
    return folder


def input_files(planned: Plan) -> tuple[InputFile, ...]:
    spec_file = planned.spec_file
    spec = InputFile(file=spec_file.path.name, sha256=hashlib.sha256(spec_file.content).hexdigest())
    data = (InputFile(file=i.file, sha256=i.sha256, rows=i.rows) for i in planned.cohort.inputs)
    # A file that is also read by `wide` has two copies in data/.
    return spec, *dict.fromkeys(data)


def stored_plan(folder: RunFolder) -> Plan:
    """From the folder alone. Raises Altered if an input is not as it was when the run started."""
    hashes = folder.load(PROVENANCE, Provenance).stored

    def read(name: str) -> bytes:
        if name not in hashes:
            raise Altered([name])
        return folder.read(name)

    def exclusions(table: str) -> tuple[Exclusion, ...]:
        name = f"tables/{table}.csv"
        try:
            rows = stored_rows(name, read(name))[1]
            return tuple(Exclusion.read(file, row, who, why) for file, row, who, why in rows)
        except ValueError:
            raise Altered([name]) from None

    if changed := folder.differing(dict.fromkeys((RESOLVED_SPEC, DATA_INDEX), "") | hashes):
        raise Altered(changed)
    # The resolved spec keeps the defaults of the release that made the run.
    spec_file = load_spec(folder.file(RESOLVED_SPEC))
    index, predictions = folder.load(DATA_INDEX, DataIndex), spec_file.spec.predictions
    contents = {name: read(f"data/{name}") for name in index.tables}

    def data_of(*under: str) -> StoredData:
        table = ".".join(("exclusions", *under))
        # An alternative has no table for new patients whom it cannot serve.
        new = [
            name
            for name, prediction in predictions.items()
            if prediction.data and (not under or f"tables/{table}.{name}.csv" in hashes)
        ]
        patients = {name: exclusions(f"{table}.{name}") for name in new}
        return StoredData(index, contents, exclusions(table), patients, under)

    alternatives = {name: data_of("alternatives", name) for name in spec_file.alternatives}
    stored = replace(data_of(), alternatives=alternatives)
    return plan_for(spec_file, build_cohort(spec_file, stored=stored))
