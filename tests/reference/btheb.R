# Writes btheb.means.csv, the MMRM of studies/btheb by three methods. Run it in this folder.
library(mmrm)
library(emmeans)
subjects <- read.csv("../../studies/btheb/data/subjects.csv")
trial <- merge(read.csv("../../studies/btheb/data/visits.csv"), subjects)
trial <- transform(trial, id = factor(id), month = factor(month), long = 1 * (length == ">6m"),
                   drug = 1 * (drug == "Yes"), treatment = factor(treatment, c("TAU", "BtheB")))
# By default emmeans would average the covariates over visits, and not over all who were randomized.
means <- with(subjects, list(bdi.pre = mean(bdi.pre), drug = mean(drug == "Yes"), long = mean(length == ">6m")))

rows <- function(label, ...) {
  fit <- mmrm(bdi ~ bdi.pre + drug + long + month * treatment + us(month | id), trial, ...,
              optimizer = "nlminb")
  arms <- emmeans(fit, ~ treatment | month, at = means)
  values <- as.data.frame(summary(arms, infer = TRUE))
  differences <- as.data.frame(summary(contrast(arms, "trt.vs.ctrl"), infer = TRUE))
  columns <- c("level", "time", "estimate", "se", "df", "lower", "upper", "t", "p_value")
  names(values) <- names(differences) <- columns
  both <- rbind(cbind(quantity = "value", values), cbind(quantity = "difference", transform(differences, level = "BtheB")))
  cbind(method = label, both[names(both) != "t"], log_likelihood = as.numeric(logLik(fit)))
}
table <- rbind(
  rows("ml", reml = FALSE),
  rows("reml_satterthwaite"),
  # The linear form is the one that SAS uses for an unstructured covariance.
  rows("reml_kenward_roger", method = "Kenward-Roger", vcov = "Kenward-Roger-Linear")
)
numbers <- sapply(table, is.numeric)
table[numbers] <- signif(table[numbers], 8)
write.csv(table, "btheb.means.csv", row.names = FALSE)
