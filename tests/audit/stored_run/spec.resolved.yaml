jmreport: 1
study:
  id: small
  title: A small study
  version: '1'
  authors: []
seeds:
  master: 11
  randomizations: 2
data:
  subjects:
    file: subjects.csv
    id: id
    where: id <= 34
  visits:
    file: visits.csv
    id: id
    time: year
  visits_after_follow_up: error
endpoints:
  bilirubin:
    family: gaussian
    link: identity
    formula: log(bili) ~ year
    random: ~ 1
    levels: []
    label: bilirubin
    data:
      file: visits.csv
      id: id
      time: year
dependence: correlated
survival:
  data:
    file: subjects.csv
    id: id
    where: id <= 34
  time: years
  status: status
  censored:
  - alive
  - transplant
  events:
    death:
      status:
      - dead
      formula: ~ drug
      strata: []
      baseline:
        kind: weibull
      association:
        bilirubin:
        - value
residuals:
  held:
    reference: fixed
    replicates: 4
    level: 0.95
    prespecified: true
    target: population
    endpoints:
    - bilirubin
    against:
    - time
    by: []
associations: {}
sequential: {}
discrepancies:
  high:
    reference: refit
    replicates: 4
    level: 0.95
    prespecified: true
    statistic: quantile(bilirubin, 0.9)
    target: population
    by: []
    alternative: two_sided
  deaths:
    reference: refit
    replicates: 4
    level: 0.95
    prespecified: true
    statistic: count(death)
    target: population
    by: []
    alternative: two_sided
  spread:
    reference: posterior
    replicates: 4
    level: 0.95
    prespecified: true
    statistic: sd(bilirubin)
    target: population
    by: []
    alternative: two_sided
deletions:
  whole:
    kind: full
    ties: efron
    unit: subject
    refit: 2
automatic_checks:
  reference: none
  replicates: 1000
  level: 0.95
posterior:
  chains: 2
  draws: 10
  priors: {}
predictions:
  clinic:
    landmarks:
    - 1.0
    window: 2.0
    parameters: estimates
    data:
      subjects:
        file: subjects.csv
        id: id
        where: id > 34
      visits:
        file: visits.csv
        id: id
        time: year
      endpoints: {}
report:
  paper: a4
  sign_off: {}
  comments: {}
