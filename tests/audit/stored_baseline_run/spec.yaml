jmreport: 1
study: {id: s, title: s, version: '1'}
seeds: {master: 1}
data: {visits: {file: v.csv, id: id, time: t, where: id < 24}}
automatic_checks: {reference: none}
endpoints: {chg: {family: gaussian, formula: CHG ~ t, random: ~ 1}}
