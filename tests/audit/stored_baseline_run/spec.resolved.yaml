jmreport: 1
study:
  id: s
  title: s
  version: '1'
  authors: []
seeds:
  master: 1
  randomizations: 20
data:
  visits:
    file: v.csv
    id: id
    time: t
    where: id < 24
  visits_after_follow_up: error
endpoints:
  chg:
    family: gaussian
    link: identity
    formula: CHG ~ t
    random: ~ 1
    levels: []
    label: chg
    data:
      file: v.csv
      id: id
      time: t
      where: id < 24
dependence: correlated
residuals: {}
associations: {}
sequential: {}
discrepancies: {}
deletions: {}
automatic_checks:
  reference: none
  replicates: 1000
  level: 0.95
predictions: {}
report:
  paper: a4
  sign_off: {}
  comments: {}
