jmreport: 1

study:
  id: pbc
  title: Bilirubin, hepatomegaly, oedema and death in primary biliary cirrhosis
  version: "1.0"

seeds:
  master: 20270102
  randomizations: 20

data:
  time_unit: years
  subjects: {file: data/subjects.csv, id: id}
  visits: {file: data/visits.csv, id: id, time: year}

endpoints:
  bilirubin:
    family: gaussian
    formula: log(bili) ~ year
    random: ~ year
  hepatomegaly:
    family: bernoulli
    formula: hepato ~ year
    random: ~ 1
  edema:
    family: ordinal
    levels: [none, mild, severe]
    formula: edema ~ year
    random: ~ 1

survival:
  time: years
  status: status
  censored: [alive, transplant]
  events:
    death:
      status: [dead]
      formula: ~ drug + age
      baseline: weibull
      association:
        bilirubin: [value]
        hepatomegaly: [value]
        edema: [value]

estimands:
  deaths: {kind: risk, event: death, treatment: drug, reference: 0, times: [2, 5]}
  survival_time: {kind: rmst, treatment: drug, reference: 0, times: [10]}

alternatives:
  drug_changes_bilirubin:
    endpoints: {bilirubin: {formula: "log(bili) ~ year + year:drug"}}
  spline_baseline:
    survival: {events: {death: {baseline: spline}}}
  no_association:
    survival: {events: {death: {association: null}}}

tipping_points:
  censored_on_drug: {estimand: deaths, level: 1}

residuals:
  population:
    target: population
    against: [time, fitted, age]
    by: [drug]
  conditional:
    target: conditional

associations:
  signs:
    endpoints: [hepatomegaly, edema]
    statistics: [pearson, upper_tail]

sequential:
  both_ways:
    orderings:
      - [bilirubin, hepatomegaly, edema]
      - [edema, hepatomegaly, bilirubin]

discrepancies:
  both_signs:
    statistic: count(ever(hepatomegaly == 1) and ever(edema != 'none'))
    by: [drug]
  either_sign:
    statistic: count(ever(hepatomegaly == 1) or ever(edema != 'none'))
  jaundice_with_severe_edema:
    statistic: mean(bilirubin > log(10) and edema == 'severe')
    alternative: greater
    question: Does the model produce enough visits with both deep jaundice and severe oedema?
  deaths_after_severe_edema:
    statistic: count(ever(edema == 'severe') and death)

deletions:
  event_record:
    kind: conditional
  whole_subject:
    kind: full
  risk_sets:
    kind: risk_set
    ties: efron

posterior:
  chains: 4
  draws: 1000

predictions:
  three_years:
    landmarks: [5, 7]
    window: 3

report:
  context:
    question: Does D-penicillamine (drug = 1) change the risk of death within five years?
    use: >-
      The joint model estimates the difference in risk between the randomized arms, and predicts
      each patient's risk from their signs. This is a worked example on public data.
    influence: Medium. The Kaplan-Meier curves answer the same question without the model.
    consequence: High. Patients would take a toxic drug for nothing, or go without one that helps.
    criteria:
      deaths_reproduced: {kind: no_flag, checks: [events.incidence]}
      other_models: {kind: same_conclusion, under: alternatives}
      misfits: {kind: largest_move, under: repairs, at_most: 0.5}
      single_patients: {kind: largest_move, under: deletions, at_most: 0.5}
      discrimination: {kind: auc, prediction: three_years, at_least: 0.75}
