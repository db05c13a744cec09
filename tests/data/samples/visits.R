# Writes visits.sas7bdat, the VISITS of tests/data/studies.py. No Python library writes the format.
visits <- data.frame(
  id = c(1, 1, 1, 2, 2, 3, 3),
  t = c(0, 1, 3, 0, 2, 0, 1.5),
  y = c(1.5, 2, 8, 4, 3, 1, 6),
  sign = c(0, 1, 1, 0, NA, 1, 0),
  g = c("low", "mid", "high", "mid", "high", "low", "low"),
  dose = c(10, 10, 20, 5, 5, 0, 5)
)
haven::write_sas(visits, "visits.sas7bdat")
