"""The tuned numbers of the paper's methods, none of which the paper states."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PaperConfig:
    """Inputs lie in the unit cube, and a lengthscale is multiplied by sqrt(number of inputs)."""

    # Standard deviations of the log-normal priors on kernel parameters.
    variance_log_sd: float = 1.5
    lengthscale_log_sd: float = 1.0
    rho_log_sd: float = 0.3
    # Their MAP fit, in prior standard deviations.
    gradient_tolerance: float = 0.05
    parameter_bound: float = 5
    max_iterations: int = 50
    # Prior medians of the metric's GP. Variances are relative to the residuals'.
    lengthscale: float = 0.25
    error_term_variance: float = 0.05  # of Eq. 7's delta
    # Entropy search.
    representer_count: int = 24
    sample_count: int = 4096
    # The sparse GP.
    latent_variance: float = 0.5  # prior median
    latent_lengthscale: float = 0.35  # prior median
    covariance_rank: int = 64  # the joint covariance is exact for up to this many pairs
    max_clustered_pairs: int = 2000
    max_site_updates: int = 20
    site_tolerance: float = 0.02  # on the last step of the latent mean


CONFIG = PaperConfig()
