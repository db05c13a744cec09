jmreport: 1

study:
  id: epilepsy-zero-inflated
  title: Seizure counts under progabide, with extra zeros
  version: "1.0"

seeds:
  master: 1

data:
  time_unit: periods
  visits: {file: data/visits.csv, id: id, time: period}

endpoints:
  seizures:
    family: zero_inflated_negative_binomial
    formula: seizures ~ log(base) + progabide + period
    random: ~ 1

residuals:
  population:
    target: population
    against: [time, fitted, base]

discrepancies:
  zeros:
    statistic: count(seizures == 0)
    alternative: greater
