# Writes coxph.subjects.csv and coxph.values.csv: run Rscript coxph.R in this folder.
# The stored values are from R 4.2.2 with survival 3.5.3.
library(survival)
i <- 1:40
d <- data.frame(id = i, entry = ifelse(i %% 3 == 0, i %% 5, 0), site = i %% 2,
                dose = (i * 7) %% 13 / 4, treated = as.numeric((i * 5) %% 7 < 3),
                shift = ((i * 3) %% 8 - 4) / 10, level = (i * 11) %% 17 / 8, slope = ((i * 4) %% 9 - 4) / 10)
d$time <- d$entry + 1 + (i * i + i %/% 4) %% 7
d$event <- as.numeric(i %% 7 != 2 & i %% 11 != 0)
long <- survSplit(Surv(entry, time, event) ~ ., d, cut = 1:12)
long$marker <- long$level + long$slope * long$time
models <- list(fixed = ~ dose + treated, both = ~ dose + treated + marker, varying = ~ marker, neither = ~ 1)
tight <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 50)
rows <- NULL
for (model in names(models)) for (ties in c("efron", "breslow")) {
  formula <- update(models[[model]], Surv(entry, time, event) ~ . + strata(site) + offset(shift))
  fit <- coxph(formula, long, ties = ties, control = tight, model = TRUE)
  values <- list(log_likelihood = tail(fit$loglik, 1))
  if (model != "neither") values <- c(values, list(
    coefficients = coef(fit), standard_errors = sqrt(diag(vcov(fit))),
    score_residuals = t(as.matrix(residuals(fit, "score", collapse = long$id))[1:9, ]),
    without_3_and_8 = coef(coxph(formula, long[!long$id %in% c(3, 8), ], ties = ties, control = tight))))
  for (quantity in names(values))
    rows <- rbind(rows, data.frame(model, ties, quantity, value = signif(c(values[[quantity]]), 12)))
}
write.csv(d, "coxph.subjects.csv", row.names = FALSE, quote = FALSE)
write.csv(rows, "coxph.values.csv", row.names = FALSE, quote = FALSE)
