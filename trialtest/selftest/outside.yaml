# What other software gives on outside.csv, a simulated trial. `command` made `values`, which
# trialtest must give under `keys`. In it `d` is the table's first `patients` rows, and `b` and
# `a` are the outcomes on arms B and A. To record them again: python -m tests.outside.record
- name: permutation test
  software: R coin
  command: pvalue(oneway_test(y ~ arm, d, distribution = "exact", alternative = "less"))
  patients: 17
  endpoint: continuous
  analysis: {resamples: exact, condition_on: arm-sizes}
  keys: [p_value]
  version: 1.4.3
  values: [0.5169888934595]
- name: permutation test, two-sided
  software: R coin
  command: pvalue(oneway_test(y ~ arm, d, distribution = "exact"))
  patients: 15
  endpoint: continuous
  analysis: {resamples: exact, condition_on: arm-sizes, alternative: two-sided, two_sided: absolute}
  keys: [p_value]
  version: 1.4.3
  values: [0.6529914529915]
- name: exact rank-sum test with ties
  software: R coin
  command: pvalue(wilcox_test(grade ~ arm, d, distribution = "exact", alternative = "less"))
  patients: 16
  endpoint: ordinal
  outcome: grade
  analysis: {statistic: wilcoxon, resamples: exact, condition_on: arm-sizes}
  keys: [p_value]
  version: 1.4.3
  values: [0.204662004662]
- name: blocks of four, enumerated
  software: R coin
  command: pvalue(oneway_test(y ~ arm | block, d, distribution = "exact", alternative = "less"))
  patients: 24
  design: {algorithm: permuted-blocks, block_sizes: [4]}
  endpoint: continuous
  analysis: {resamples: exact}
  keys: [p_value]
  version: 1.4.3
  values: [0.3024048353909]
- name: blocks of four, sampled
  software: R coin
  command: pvalue(oneway_test(y ~ arm | block, d, distribution = "exact", alternative = "less"))
  design: {algorithm: permuted-blocks, block_sizes: [4]}
  endpoint: continuous
  analysis: {resamples: 500000}
  keys: [p_value]
  version: 1.4.3
  values: [0.033162018342]
- name: cmh, binary
  software: R coin
  command: -statistic(independence_test(response ~ arm | stage, d))
  endpoint: binary
  outcome: response
  analysis: {statistic: cmh, strata: [stage]}
  keys: [statistic]
  version: 1.4.3
  values: [1.647107531409]
- name: cmh, ordinal
  software: R coin
  command: -statistic(independence_test(grade ~ arm | stage, d))
  endpoint: ordinal
  outcome: grade
  analysis: {statistic: cmh, strata: [stage]}
  keys: [statistic]
  version: 1.4.3
  values: [0.8811065307522]
- name: wilcoxon
  software: R coin
  command: -statistic(wilcox_test(y ~ arm, d))
  endpoint: continuous
  analysis: {statistic: wilcoxon}
  keys: [statistic]
  version: 1.4.3
  values: [1.741694729567]
- name: van Elteren
  software: R coin
  command: -statistic(independence_test(ave(y, stage, FUN = function(v) rank(v) / (length(v) + 1)) ~ arm | stage, d))
  endpoint: continuous
  analysis: {statistic: wilcoxon, strata: [stage]}
  keys: [statistic]
  version: 1.4.3
  values: [1.736791724498]
- name: log-rank
  software: R survival
  command: with(survdiff(Surv(time, event) ~ arm, d), (exp - obs)[2] / sqrt(var[2, 2]))
  endpoint: time-to-event
  outcome: time
  analysis: {statistic: log-rank}
  keys: [statistic]
  version: 3.8.12
  values: [2.781180218001]
- name: stratified log-rank
  software: R survival
  command: with(survdiff(Surv(time, event) ~ arm + strata(stage), d), sum((exp - obs)[2, ]) / sqrt(var[2, 2]))
  endpoint: time-to-event
  outcome: time
  analysis: {statistic: log-rank, strata: [stage]}
  keys: [statistic]
  version: 3.8.12
  values: [3.010509700051]
- name: stratified Cox model
  software: R survival
  command: summary(coxph(Surv(time, event) ~ arm + strata(stage), d))$conf.int[c(1, 3, 4)]
  endpoint: time-to-event
  outcome: time
  analysis: {statistic: log-rank, strata: [stage], confidence_interval: {level: 0.95}}
  keys: [estimate, confidence_interval.lower, confidence_interval.upper]
  tolerance: 1.0e-6
  version: 3.8.12
  values: [0.4597438309703, 0.2744177957765, 0.77022843769]
- name: Kaplan-Meier median
  software: R survival
  command: unlist(quantile(survfit(Surv(time, event) ~ 1, d[d$arm == "A", ], conf.type = "log-log"), 0.5))
  endpoint: time-to-event
  outcome: time
  analysis: {statistic: log-rank}
  keys: [arms.A.survival.median, arms.A.survival.median_lower, arms.A.survival.median_upper]
  version: 3.8.12
  values: [7.0, 4.0, 11.0]
- name: mixed model for repeated measures
  software: R mmrm
  command: coef(summary(mmrm(score ~ 0 + visit + visit:x1 + visit:treated + us(visit | id), long)))["visit4:treated", 1:2]
  endpoint: repeated
  analysis: {statistic: mmrm-score, covariates: [x1]}
  keys: [baselines.mmrm.estimate, baselines.mmrm.standard_error]
  tolerance: 1.0e-4
  version: 0.3.18
  values: [0.06983210833567, 0.4560857252657]
- name: permutation test
  software: scipy
  command: 'stats.permutation_test((b, a), lambda u, v: u.mean() - v.mean(), n_resamples=np.inf).pvalue'
  patients: 15
  endpoint: continuous
  analysis: {resamples: exact, condition_on: arm-sizes, alternative: two-sided}
  keys: [p_value]
  version: 1.17.1
  values: [0.6728826728827]
- name: Fisher's exact test
  software: scipy
  command: stats.fisher_exact(pd.crosstab(d.arm, d.response), alternative="greater").pvalue
  patients: 18
  endpoint: binary
  outcome: response
  analysis: {resamples: exact, condition_on: arm-sizes}
  keys: [p_value]
  version: 1.17.1
  values: [0.8157822569587]
- name: Welch's t
  software: scipy
  command: stats.ttest_ind(b, a, equal_var=False, alternative="greater")[:2]
  endpoint: continuous
  analysis: {statistic: studentized}
  keys: [statistic, baselines.t-test.p_value]
  version: 1.17.1
  values: [1.761725442807, 0.04071543583005]
- name: correlation
  software: scipy
  command: stats.pearsonr(d.y, d.treated).statistic
  endpoint: continuous
  analysis: {statistic: correlation}
  keys: [statistic]
  version: 1.17.1
  values: [0.1787805996954]
- name: F ratio
  software: scipy
  command: stats.f_oneway(*(y for _, y in d.y.groupby(d.arm3)))[:2]
  arm: arm3
  endpoint: continuous
  analysis: {statistic: f, alternative: two-sided}
  keys: [statistic, baselines.anova.p_value]
  version: 1.17.1
  values: [0.2421607302059, 0.7854233920352]
- name: pooled z
  software: statsmodels
  command: sm.stats.proportions_ztest([b.sum(), a.sum()], [len(b), len(a)])[0]
  endpoint: binary
  outcome: response
  analysis: {statistic: studentized}
  keys: [statistic]
  version: 0.15.0
  values: [1.634412539057]
- name: ancova
  software: statsmodels
  command: smf.ols("y ~ treated + x1 + stage", d).fit().tvalues["treated"]
  endpoint: continuous
  analysis: {statistic: ancova, covariates: [x1], strata: [stage], variance: pooled}
  keys: [statistic]
  version: 0.15.0
  values: [1.674906945081]
- name: logistic score, a positive root
  software: statsmodels
  command: smf.glm("response ~ x1 + stage", d, family=sm.families.Binomial()).fit(tol=1e-13).score_test(exog_extra=d[["treated"]].to_numpy())[0] ** 0.5
  endpoint: binary
  outcome: response
  analysis: {statistic: logistic-score, covariates: [x1], strata: [stage]}
  keys: [statistic]
  tolerance: 1.0e-6
  version: 0.15.0
  values: [1.680280190258]
- name: negative binomial rate ratio
  software: statsmodels
  command: np.exp(smf.negativebinomial("attacks ~ treated + x1", d).fit(disp=0, gtol=1e-7, maxiter=500).params["treated"])
  endpoint: count
  outcome: attacks
  analysis: {statistic: poisson-score, covariates: [x1], baselines: [negative-binomial]}
  keys: [baselines.negative-binomial.estimate]
  tolerance: 1.0e-4
  version: 0.15.0
  values: [1.171094041144]
