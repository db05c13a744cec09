jmreport: 1

study:
  id: miners-independent
  title: Breathlessness and wheeze in British coal miners, as separate regressions
  version: "1.0"

seeds:
  master: 1

data:
  subjects: {file: data/subjects.csv, id: id}

endpoints:
  breathless:
    family: bernoulli
    link: probit
    formula: breathless ~ age
  wheeze:
    family: bernoulli
    link: probit
    formula: wheeze ~ age

dependence: independent

discrepancies:
  breathless:
    statistic: count(breathless == 1)
  wheeze:
    statistic: count(wheeze == 1)
  both:
    statistic: count(breathless == 1 and wheeze == 1)
  either:
    statistic: count(breathless == 1 or wheeze == 1)
