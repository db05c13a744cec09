jmreport: 1
study:
  id: every-kind
  title: Every kind of check
  version: '1'
  authors: []
seeds:
  master: 7
  randomizations: 2
data:
  subjects:
    file: subjects.csv
    id: id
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
  hepatomegaly:
    family: bernoulli
    link: logit
    formula: hepato ~ year
    random: ~ 1
    levels: []
    label: hepatomegaly
    data:
      file: visits.csv
      id: id
      time: year
dependence: correlated
survival:
  data:
    file: subjects.csv
    id: id
  time: years
  status: status
  censored:
  - alive
  - transplant
  events:
    death:
      status:
      - dead
      formula: ~ age
      strata:
      - drug
      baseline:
        kind: weibull
      association:
        bilirubin:
        - value
residuals:
  population:
    reference: refit
    replicates: 19
    level: 0.95
    prespecified: true
    target: population
    endpoints:
    - bilirubin
    against:
    - time
    by: []
associations:
  both:
    reference: refit
    replicates: 19
    level: 0.95
    prespecified: true
    endpoints:
    - bilirubin
    - hepatomegaly
    target: population
    statistics:
    - pearson
    pairing: auto
sequential:
  in_turn:
    reference: refit
    replicates: 19
    level: 0.95
    prespecified: true
    orderings:
    - - bilirubin
      - hepatomegaly
discrepancies:
  enlarged:
    reference: refit
    replicates: 19
    level: 0.95
    prespecified: true
    statistic: count(ever(hepatomegaly == 1))
    target: population
    by:
    - drug
    alternative: two_sided
deletions:
  event_record:
    kind: conditional
    ties: efron
    unit: subject
    refit: 2
  whole_subject:
    kind: full
    ties: efron
    unit: subject
    refit: 2
  risk_sets:
    kind: risk_set
    ties: efron
    unit: subject
    refit: 2
automatic_checks:
  reference: refit
  replicates: 19
  level: 0.95
predictions: {}
report:
  paper: a4
  sign_off: {}
  comments: {}
