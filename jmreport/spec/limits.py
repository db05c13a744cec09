"""Stated limits: far above what a study needs, and low enough to refuse a mistake at once."""

SPEC_BYTES = 256 * 2**10
SPEC_DEPTH = 12
SPEC_VALUES = 20_000
"""Counted with aliases expanded."""
EXPRESSION_LENGTH = 4_000
EXPRESSION_DEPTH = 40
FORMULA_TERMS = 200
DESIGN_COLUMNS = 250
RANDOM_EFFECTS = 16
OCCURRENCES = 1_000
"""Of one recurrent event in one subject."""
UNSTRUCTURED_VISITS = 24
REPLICATES = 100_000
RANDOMIZATIONS = 1_000
GROUPS = 100
CHAINS = 64
DRAWS_A_CHAIN = 100_000
DRAWS = 200_000
"""Over all chains."""
LANDMARKS = 50
FOLDS = 20
ESTIMAND_TIMES = 50
ARMS = 12
ALTERNATIVES = 20
SHIFTS = 200
FILE_BYTES = 256 * 2**20
COLUMNAR_FILE_BYTES = 5 * 2**30
"""SAS and Parquet files, of which only the columns that the spec names are held."""
UNPACKED_BYTES = 512 * 2**20
ROWS = 5_000_000
CELLS = 30_000_000
