# %% [markdown]
# # The default model
#
# The default method, `stacked`, is one hierarchical model of every user's feedback. Its posterior
# gives the intervals, the probability of being best, the expected loss and the next trial. It is
# measured on [real problems](real_problems.ipynb), on [simulated ones](stacked.ipynb) and for
# [calibration](calibration.ipynb).

# %% tags=["parameters"]
quick: bool = False

# %%
from aoemf.experiments.parameters import check_parameters

check_parameters(globals())

from aoemf._argmax import THRESHOLDS
from aoemf_book.display import show_markdown
from aoemf_book.hyperparameters import format_approximation_sizes, format_hyperparameters

# %% [markdown]
# ## Feedback
#
# A user in context $x$ is shown action $a$ by candidate $M$ at time $t$, and gives the feedback
#
# $$
# \begin{aligned}
# y &= \mu + \theta(x, a) + c(M) + d(t) + \delta_t(x, a) + \varepsilon, \\
# \theta(x, a) &= \phi(x, a)^\top w + \alpha_a + u_x + e_{xa}.
# \end{aligned}
# $$
#
# A candidate's metric is Eq. 3 of that, at the latest period:
#
# $$
# v(M) = \mu + c(M) + \sum_{x, a} p(x)\, p(a \mid x, M)\, \theta(x, a).
# $$
#
# So each user is evidence about every candidate that would have made the same decision. The terms
# are Gaussian, in groups that each have a variance of their own, and no group can switch off.
#
# | Term | Stands for |
# |---|---|
# | $\alpha_a$, $u_x$, $e_{xa}$ | Random effects of an action, a context and a pair |
# | $\phi$: context | Smooth functions of its features, and of how far the candidates agree there |
# | $\phi$: interaction | Such functions times the action, along which the candidates differ most |
# | $\phi$: mean policy | The share of candidates that take $a$ in $x$, and functions of it |
# | $\phi$: policies | The principal components of the candidates' decisions |
# | $\phi$: votes | The log share of $a$ among neighbourhoods of similar candidates |
# | $\phi$: surrogate | If one is given, its prediction from a fit to other contexts |
# | $c(M)$ | What no decision explains, such as latency |
# | $d(t)$ | A random walk over periods. Without periods, a walk and a trend over trial order |
# | $\delta_t$ | The change in preferences between then and now |
#
# $c(M)$ adds a Matérn function of the settings, a multiple of `offline_score`, a random effect, and
# rarely an outlier. $\delta$ is a random walk of some weights of $\phi$, of the pairs' effects and,
# with periods, of the candidates' own. The historical log is one larger step away.
# Without periods, $d$ averages to zero over the trials, so the metric's level is that average.
# Trials that were opened together share their time, so drift does not widen their comparison.
# $\delta$ takes its steps between epochs: the latest period, the one before, the two before that,
# and the rest. Without periods, `epoch_trials` trials count as one.
#
# The votes' weights have a mixture for their prior mean: a multiple of one neighbourhood's vote,
# more often positive than negative. The errors of similar candidates cancel in their vote, and
# learning which neighbourhood is right takes fewer users than learning $\theta$.
#
# Real collections hold models that are unlike all others, and far worse. So a candidate that was
# never deployed to random users has one more independent error, of standard deviation
#
# $$
# \kappa \sum_{x, a} p(x)\, p(a \mid x, M)\, (1 - \bar p(a \mid x))^\gamma
# $$
#
# over the pairs that were never logged, where $\bar p$ is the mean policy, $\kappa$ is
# `extrapolation_scale` and $\gamma$ is `extrapolation_power`.
#
# ## Traffic
#
# Without `weight`, $p(x)$ is the Dirichlet posterior from the trials' randomly arriving users. Its
# concentration maximises the marginal likelihood, and uniform traffic has half of the prior, so it
# stays uniform. Rows that arrive in clusters count as fewer, by Pearson's dispersion. The
# posterior's covariance enters that of the metrics. Targeted trials are left out.
#
# ## Labels
#
# With `feedback_model="label"`, each context has one correct action $\ell_x$, and
#
# $$
# P(\ell_x = a) \propto (\bar p(a \mid x) + 0.02) \exp(\phi(x, a)^\top w + \alpha_a),
# $$
#
# with one more class for any other answer, unless the candidates cover every action there. A
# correct answer settles its context, and an incorrect one removes its action. The metric is the
# accuracy on the contexts given, so it is exact once all are labelled; $c$, $d$ and $\delta$ are
# zero. The extrapolation error applies to the logits of each candidate's own pairs, deployed or
# not, and one Newton step on their labels estimates it. After targeted trials, the unlabelled
# contexts' logits also share an uncertain factor, because those contexts are unlike the labelled
# ones. The default, `"auto"`, changes to this likelihood once the log has shown that structure in
# enough contexts, with no exception.
#
# ## Inference
#
# Given the variances, the Gaussian model's posterior is exact. The effects of pairs nest in those
# of contexts, so both are integrated out in closed form, in time linear in the logged pairs. The
# label model takes the Laplace approximation. No random numbers are drawn.
#
# Each group's standard deviation $\sigma$ has a gamma prior. Terms that most studies lack, such as
# $c(M)$, have a small shape: they are probably negligible, yet can be large. The posterior is
# averaged over $\sigma$ by expectation propagation, one group at a time. The data and the other
# groups give a group's weights a Gaussian likelihood, with precision $\lambda_i$ along its $i$th
# principal axis. That axis then gets the prior variance $s_i$ that solves
#
# $$
# \frac{s_i}{1 + s_i \lambda_i} = \mathbb E\left[\frac{\sigma^2}{1 + \sigma^2 \lambda_i}
# \,\middle|\, y\right],
# $$
#
# which reproduces the averaged posterior mean. Its variance over $\sigma$ is added to the
# covariance. So a term that is probably absent hardly moves the ranking, but still widens the
# intervals of what has not been observed. The votes' mixture is averaged over in the same sense.
# The variances of pairs and of contexts, which many effects inform, are set to their posterior
# means in turn.
#
# The likelihood is Gaussian for clicks too, so intervals are rough with a handful of clicks in
# all. A trial of totals observes $v(M) + d(t)$ and the change since then.
#
# ## The next trial
#
# Let $l$ be the leader, and $\Delta_k = v_k - v_l$ for a shortlist of contenders $k$. If a trial
# would move the posterior mean of $\Delta_k$ with standard deviation $\sigma_k$, its *knowledge
# gradient* {cite:p}`frazier2009` is taken pair by pair, as
#
# $$
# \sum_k \sigma_k\, \mathbb E\big[\max(Z + \mathbb E[\Delta_k] / \sigma_k,\ 0)\big],
# \qquad Z \sim \mathcal N(0, 1).
# $$
#
# A smaller cell counts as noisier, not as biased. It earns the share of the largest cell's gain
# that it has of its information, and the highest gain per cost is deployed.
#
# A [targeted trial](targeted.ipynb) scores each pair $j$ instead. With $s_k$ the standard deviation
# of $\Delta_k$, and $z_k$ its mean over $s_k$, the score is
#
# $$
# \sum_k \frac{\exp(-z_k^2 / 4)}{s_k}\,
# \frac{\operatorname{Cov}(\Delta_k, y_j)^2}{\operatorname{Var}(y_j)}.
# $$
#
# Here $y_j$ leaves out the own error of an untried candidate that serves the pair: a few users in
# chosen contexts do not measure it.
# The trial is filled in greedy rounds, each conditioned on those before. A share of its users is
# drawn from the traffic, which keeps the metric's level from being an extrapolation.

# %%
show_markdown(
    "## A clear winner\n\nIts probability of being best is at least "
    f"{THRESHOLDS.min_probability_best:.0%}, and it leads the average of its rivals by "
    f"{THRESHOLDS.min_margin_z} standard deviations, which allows for looking after every trial. "
    "The [manual](manual.md) has the other conditions."
)

# %% [markdown]
# ## Hyperparameters
#
# A *scale* is the prior root mean square of a standard deviation, in *effect units*. The unit is
# the feedback's standard deviation or, if smaller, $2 (m - y_\min)(y_\max - m) / (y_\max - y_\min)$
# at its mean $m$. For clicks that is $2m(1 - m)$, so a given change in log odds has one size at any
# click rate. The values were chosen on the development half of the real problems, and on other
# seeds of the simulated problems than those reported.

# %%
show_markdown(format_hyperparameters())

# %% [markdown]
# These constants size the approximations:

# %%
show_markdown(format_approximation_sizes())
