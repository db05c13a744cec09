jmreport: 1

study:
  id: channing
  title: Age at death in a retirement community
  version: "1.0"

seeds:
  master: 1

data:
  time_unit: months
  subjects: {file: data/subjects.csv, id: id, where: exit > entry}

survival:
  entry: entry
  time: exit
  status: died
  censored: [0]
  events:
    death:
      status: [1]
      formula: ~ male
      baseline: weibull

deletions:
  efron: {kind: risk_set, ties: efron}
  breslow: {kind: risk_set, ties: breslow}
