# The poster, and our own results on momentum with noise.

- id: poster-landscape
  source: poster
  where: Landscape
  says: >-
    The stationary points of streaming PCA are the eigenvectors. The top one is the global minimum,
    and all the others are strict saddles or maxima.

- id: poster-ode-alone
  source: poster
  where: Intuition, the ODE
  says: >-
    The limit of small steps is deterministic, like a law of large numbers, and cannot be relied on alone.

- id: poster-root-eta
  source: poster
  where: Intuition, the noise
  says: >-
    The noise about that limit has a size of order $\sqrt\eta$, as in a central limit theorem.

- id: poster-thm1
  source: poster
  where: Theorem 1
  says: >-
    As $\eta\to0$, momentum SGD converges weakly to the solution of
    $\dot V=(\Sigma V-V^\top\Sigma V)/(1-\mu)$.
  headline: >-
    A misprint: the last term of the ODE lacks a factor $V$. With it, the theorem holds.

- id: poster-thm2
  source: poster
  where: Theorem 2
  says: >-
    Near the eigenvector $v^{(i)}$, component $i$ of the magnified error converges weakly to an
    Ornstein–Uhlenbeck process, whose drift and noise both have the factor $1/(1-\mu)$.
  headline: >-
    A misprint: the indices $i$ and $j$ are swapped, and the size of the noise is not defined. Once
    these are mended, the theorem holds.

- id: poster-remark3
  source: poster
  where: Remark 3
  says: >-
    A component settles if its eigenvalue is below that of the stationary point, and diverges if it is above.

- id: poster-phase1
  source: poster
  where: Implication, phase I
  says: >-
    At a saddle, momentum enlarges the variance, and so helps to escape.

- id: poster-phase2
  source: poster
  where: Implication, phase II
  says: >-
    Between stationary points the drift outweighs the noise, and momentum shortens the journey.

- id: poster-phase3
  source: poster
  where: Implication, phase III
  says: >-
    At the minimum, momentum enlarges the variance, and so harms convergence.

- id: poster-table
  source: poster
  where: Implication, the table
  says: >-
    To reach an accuracy $\epsilon$ with the eigengap $\Delta$, each phase takes of the order of
    $1/(\epsilon\Delta^2)$ steps, times a logarithm. Momentum multiplies the first two by $1-\mu$.

- id: poster-pca-escape
  source: poster
  where: Figure of streaming PCA, the escape
  says: >-
    With $\Sigma=\operatorname{diag}(4,3,2,1)$ and $\eta=5\times10^{-5}$, a momentum of 0.9 helps to
    escape from the saddle.

- id: poster-pca-annealing
  source: poster
  where: Figure of streaming PCA, the annealing
  says: >-
    Momentum SGD converges once its step size is annealed.

- id: poster-resnet9-peaks
  source: poster
  where: Experiments, the peak step sizes
  says: >-
    For ResNet-9 on CIFAR-10, the best peak step size is 2 for plain SGD, and 0.36 with a momentum of 0.9.
  not_tested: >-
    We took these two peaks as given, and did not tune them. The poster does not give the batch size or
    the scale of the loss, on which they depend.

- id: poster-resnet9-faster
  source: poster
  where: Figure of ResNet-9, the start
  says: >-
    At those peaks, the run with momentum gets going much faster than plain SGD.

- id: poster-resnet9-saddle
  source: poster
  where: Figure of ResNet-9, the saddle
  says: >-
    What it escapes from is a saddle.
  not_tested: >-
    We measured no Hessians on this network, and a loss curve cannot tell a saddle from any other slow stretch.

- id: poster-resnet9-better
  source: poster
  where: Figure of ResNet-9, the end
  says: >-
    In the end, the run with momentum outperforms plain SGD.
  not_tested: >-
    We ran all of CIFAR-10 and the whole schedule, but at half the resolution and an eighth of the width. There momentum and plain SGD
    end level on three seeds. That network is too small to fit its training images, and the peaks were not tuned for it, so it cannot contradict the poster.

- id: book-pca-solution
  source: book
  where: The ODE's solution
  says: >-
    The poster's ODE has a closed-form solution, in which momentum only speeds up the clock.

- id: book-pca-larger-step
  source: book
  where: Momentum as a larger step
  says: >-
    In the poster's experiment, plain SGD with the step $\eta/(1-\mu)$ does what momentum does, run by run.
  headline: >-
    In streaming PCA, plain SGD with a larger step matches momentum, run by run.

- id: book-pca-digits
  source: book
  where: The noise floor on real images
  says: >-
    The variance of Theorem 2 predicts how accurately a stream of handwritten digits gives its top component.

- id: book-resnet9-control
  source: book
  where: The control on ResNet-9
  says: >-
    On ResNet-9, plain SGD at momentum's effective step does not get going as fast as momentum.

- id: book-same-ceiling
  source: book
  where: Heavy ball's ceiling
  says: >-
    In the valley, heavy ball without normalisation meets the same ceiling on its progress, $\rho^*b/L$,
    as the two-cycle of NormGD-M.

- id: book-noisy-step
  source: book
  where: NSD under noise
  says: >-
    Where noise rules the gradient, momentum rescales the step of NSD by $\sqrt{(1+\beta)/(1-\beta)}$.

- id: book-tuned-gain
  source: book
  where: Momentum after tuning
  says: >-
    With the step size tuned for each momentum, momentum gains little at a tiny batch and a lot at the
    full one, with or without normalisation.
  headline: >-
    On one small network, it is the batch size, more than normalisation, that decides whether momentum
    is more than a rescaled step.
