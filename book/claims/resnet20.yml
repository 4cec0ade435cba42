# The paper's experiment on ResNet-20, and our own result beside it.

- id: nsd-resnet-size
  source: nsd
  where: Section B.5, the network
  says: >-
    ResNet-20 with GroupNorm has 273,066 parameters.

- id: nsd-resnet-small-step
  source: nsd
  where: Section B.5, too small a step
  says: >-
    At $\eta=10^{-4}$, no run reaches the edge, and the loss stays flat.
  not_tested: >-
    We did not run that step at the paper's setting, and the paper does not say for how long it did. Our run on the
    digits stays flat too, but it is too short to do anything else.

- id: nsd-resnet-large-step
  source: nsd
  where: Section B.5, too large a step
  says: >-
    With too large a step, high momentum ruins the validation loss.

- id: nsd-resnet-overfits
  source: nsd
  where: Section B.5, overfitting
  says: >-
    At $\beta=0.99$ the validation loss rises, from 1.5 to 4.4, while the training loss falls.

- id: nsd-resnet-monotone
  source: nsd
  where: Section B.5, the rise of the sharpness ratio
  says: >-
    For every momentum, the sharpness ratio rises monotonically to 1.
  headline: >-
    On ResNet-20 at $\beta=0.99$, our sharpness ratio first climbs well above 1.

- id: nsd-fig8-gain
  source: nsd
  where: Figure 8, the gain
  says: >-
    On ResNet-20, momentum lowers the final training loss by orders of magnitude.

- id: nsd-fig8-losses
  source: nsd
  where: Figure 8, the final losses
  says: >-
    The losses end at 1.28, 0.39 and 0.14 for $\beta$ = 0, 0.9 and 0.95.
  not_tested: >-
    Our run without momentum at the paper's setting stops early, and we did not run the other two.

- id: nsd-fig8-heavy-loss
  source: nsd
  where: Figure 8, the lowest loss
  says: >-
    At $\beta=0.99$ the training loss ends at 0.0019.

- id: nsd-fig8-order
  source: nsd
  where: Figure 8, the order
  says: >-
    The training loss falls further with each rise in momentum, up to $\beta=0.99$.
  not_tested: >-
    At the paper's setting we ran only the lightest and the heaviest momentum. Our shrunk runs are in that order up
    to 0.95. The one at 0.99 ends higher, but is too short to reach the edge, so it is not in the paper's regime.

- id: nsd-fig8-plain-edge
  source: nsd
  where: Figure 8, the edge without momentum
  says: >-
    Without momentum, the sharpness, flip and buffer ratios all tend to 1.

- id: nsd-fig8-edge
  source: nsd
  where: Figure 8, the edge with momentum
  says: >-
    They do so with momentum too, for every value of it.
  headline: >-
    Our one run of ResNet-20 at $\beta=0.99$ oscillates, but does not settle on a two-cycle. It took its gradients
    in half precision, but a stretch of 1,000 steps in single precision does not settle either.

- id: nsd-fig8-delay
  source: nsd
  where: Figure 8, the delay
  says: >-
    The more momentum, the later a run reaches the edge.

- id: book-resnet-kinks
  source: book
  where: The edge on ResNet-20
  says: >-
    On a network with ReLUs, the gradient can reverse at every step while the sharpness ratio is well below 1.
  headline: >-
    On a shrunk ResNet-20 problem with long steps, plain NormGD begins to oscillate at a sharpness that the Hessian calls stable.
