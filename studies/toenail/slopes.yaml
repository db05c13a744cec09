jmreport: 1

study:
  id: toenail-slopes
  title: Toenail infection under two oral treatments, with a slope for each patient
  version: "1.0"

seeds:
  master: 1

data:
  time_unit: months
  visits: {file: data/visits.csv, id: id, time: month}

endpoints:
  infection:
    family: bernoulli
    formula: severe ~ month * terbinafine
    random: ~ month

residuals:
  population:
    target: population
    by: [terbinafine]
