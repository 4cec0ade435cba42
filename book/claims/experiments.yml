# The paper's experiments on the teacher–student network, and our own results around them.

- id: nsd-mlp-gain
  source: nsd
  where: Abstract, the network
  says: >-
    On a small network trained on the full batch, momentum lowers the final loss significantly.

- id: nsd-dominance
  source: nsd
  where: Section 2, the oscillation's size
  says: >-
    Once training oscillates, the oscillating part of the gradient is far larger than the stable part.

- id: nsd-fig2-best
  source: nsd
  where: Figure 2, the best momentum
  says: >-
    The momentum with the lowest final loss is higher at the larger step size.
  headline: >-
    In each of our settings, the best momentum is no higher at the larger step size, where the heaviest runs fall into a slower oscillation.

- id: nsd-fig2-straight
  source: nsd
  where: Figure 2, the smaller step
  says: >-
    At $\eta=0.001$, the displacement $D_\tau$ grows nearly linearly with the lag $\tau$, for every momentum.

- id: nsd-fig2-dips
  source: nsd
  where: Figure 2, the dips
  says: >-
    At $\eta=0.008$ and small $\beta$, the displacement dips at $\tau=2,4,6$, which shows an oscillation of period two.

- id: nsd-fig2-drift
  source: nsd
  where: Figure 2, the long lags
  says: >-
    At $\eta=0.008$, runs with little momentum have a much smaller slope at long lags.

- id: nsd-fig3-delay
  source: nsd
  where: Figure 3, the delay
  says: >-
    With more momentum, a run reaches the edge of stability later.

- id: nsd-fig3-lead
  source: nsd
  where: Figure 3, the loss
  says: >-
    A run with less momentum leads before its own onset, and trails after it.

- id: nsd-fig3-flip
  source: nsd
  where: Figure 3, the flip ratio
  says: >-
    After the onset, the flip ratio $R_t$ saturates at 1.
  headline: >-
    The flip ratio reaches 1 for momenta up to 0.995 with 4,096 samples. With fewer, the heaviest runs have a slower oscillation.

- id: nsd-fig3-buffer
  source: nsd
  where: Figure 3, the buffer ratio
  says: >-
    After the onset, the buffer ratio $B_t$ converges to 1, so the buffer is smaller than the gradient by
    the factor $(1-\beta)/(1+\beta)$.
  headline: >-
    The buffer ratio reaches 1 in the same settings as the flip ratio does.

- id: nsd-eq2
  source: nsd
  where: Section B.1, Eq. 2
  says: >-
    Once the edge of stability is saturated, the sharpness ratio $S_t$ approaches 1.
  headline: >-
    The sharpness ratio ends at 1 up to a momentum of 0.9, and not always above it.

- id: nsd-eq3
  source: nsd
  where: Section B.1, Eqs. 3 and 4
  says: >-
    On an oscillation of period $2k$, the flip ratio at the lag $k$ approaches 1.
  headline: >-
    Halfway round a longer cycle the flip ratio is usually near 1. A few of Muon's cycles of period 4 are exceptions.

- id: nsd-period-two
  source: nsd
  where: Section B.1, the period of NormGD-M
  says: >-
    NormGD-M has the half-period $k^*=1$ throughout, whatever its momentum.
  headline: >-
    Our heaviest runs leave the two-cycle for a slower oscillation.

- id: nsd-buffer-limit
  source: nsd
  where: Section B.1, the buffer ratio in other norms
  says: >-
    Taken at the half-period $k^*$, the buffer ratio converges to 1 for Signum and Muon too.
  headline: >-
    On the longer waves of Signum and Muon, the buffer ratio keeps swinging.

- id: nsd-warm-up
  source: nsd
  where: Section B.1, the warm-up
  says: >-
    The buffer ratio reaches 1 after some $1/(1-\beta)$ steps, and this warm-up matches the delay of the onset.
  headline: >-
    The buffer ratio takes far longer than the buffer's warm-up to reach 1. It waits for the oscillation to begin.

- id: nsd-t-sat
  source: nsd
  where: Section B.1, the onset
  says: >-
    The first time at which $S_t$ is within 15% of 1 marks the entry into the edge of stability.
  headline: >-
    With momentum, the paper's onset can fire while nothing oscillates. The true onset is delayed by
    more, which strengthens the paper's point.

- id: nsd-linear-drift
  source: nsd
  where: Section B.1, the displacement
  says: >-
    At lags beyond $1/(1-\beta)$, the displacement grows linearly.
  headline: >-
    At long lags the displacement is nearly linear with 4,096 samples, and bends more with fewer.

- id: nsd-tracks
  source: nsd
  where: Section B.2, the two diagnostics
  says: >-
    At both step sizes and every momentum, the flip ratio tracks the sharpness ratio.
  headline: >-
    The flip ratio and the sharpness ratio agree after the onset. Before it, with momentum, they are far apart.

- id: nsd-fig4-small
  source: nsd
  where: Figure 4, the smaller step
  says: >-
    At $\eta=0.001$, every plotted run reaches the edge within its 40,000 steps.

- id: nsd-fig4-shift
  source: nsd
  where: Section B.2, the shift of the onset
  says: >-
    At $\eta=0.001$, the onset $t_\text{sat}$ comes later as the momentum grows.

- id: nsd-fig4-norms
  source: nsd
  where: Figure 4, the gradient norms
  says: >-
    Its last column shows $\|g_t\|$ through training.
  not_tested: >-
    The text says nothing of what that column shows, and we do not have the image.

- id: nsd-fig4-large
  source: nsd
  where: Figure 4, the larger step
  says: >-
    At $\eta=0.008$, every plotted run reaches the edge within a few thousand steps.

- id: nsd-eq5
  source: nsd
  where: Section B.3, Eq. 5
  says: >-
    As $\eta\to0$ at a fixed memory $\tau=\eta/(1-\beta)$, NormGD-M becomes a flow with the one parameter $\tau$.

- id: nsd-forward-euler
  source: nsd
  where: Section B.3, Euler's method
  says: >-
    NormGD-M is the forward Euler method for that flow.
  headline: >-
    NormGD-M is the semi-implicit Euler method for the flow, not the forward one. The experiment is unaffected.

- id: nsd-flow-long
  source: nsd
  where: Section B.3, the long memories
  says: >-
    The flows with $\tau=0.8$ and $1.6$ end an order of magnitude above the others.
  headline: >-
    The two flows with long memories always end above the others, by a factor that varies widely.

- id: nsd-flow-settling
  source: nsd
  where: Section B.3, why they are worse
  says: >-
    Their buffers take longer to settle than the length of the run, $T=20$.

- id: nsd-flow-above
  source: nsd
  where: Section B.3, the steps
  says: >-
    At $T=20$, every run with steps of $\eta=0.008$ is above the band of the flows.

- id: nsd-flow-gaps
  source: nsd
  where: Section B.3, the gaps
  says: >-
    Without momentum the loss is 0.0052, about 16 times the flow's. The best momentum, 0.95, is still about
    3 times above it.
  headline: >-
    Without momentum, steps cost more on our network than on the paper's. With the best momentum, the gap can match.

- id: nsd-flow-no-gain
  source: nsd
  where: Section B.3, the conclusion
  says: >-
    In the flow, momentum gives no acceleration. Its gain is an effect of finite steps.

- id: nsd-fig5
  source: nsd
  where: Figure 5
  says: >-
    At $T=20$, the flows with five memories from 0.008 to 0.16 lie within a factor of about 1.4.
  headline: >-
    The band of the flows can be as narrow as the paper's, or many times wider. Where it is wider, the shortest memory is the better end, as the paper's conclusion needs.

- id: nsd-signum-gain
  source: nsd
  where: Section B.4, Signum's gain
  says: >-
    Momentum lowers Signum's final loss by an order of magnitude.

- id: nsd-muon-gain
  source: nsd
  where: Section B.4, Muon's gain
  says: >-
    Muon gains much less from momentum than Signum does.

- id: nsd-longer-waves
  source: nsd
  where: Section B.4, longer waves
  says: >-
    At high momentum, the half-period $k^*$ of Signum and of Muon exceeds 1.

- id: nsd-limit-cycles
  source: nsd
  where: Section B.4, limit cycles
  says: >-
    High momentum can hold a run on a limit cycle of a longer period.

- id: nsd-fig6-gain
  source: nsd
  where: Figure 6, the losses
  says: >-
    Signum ends at 0.0093 without momentum and at 0.00033 with $\beta=0.99$, a gain of about 28.
  headline: >-
    Signum's gain is near the paper's 28 with 512 or 1,024 samples, and about half of it with 4,096.

- id: nsd-fig6-lag
  source: nsd
  where: Figure 6, the lag
  says: >-
    At $\beta=0.99$, Signum has $k^*=3$, with a mean flip ratio of about 0.92.
  headline: >-
    Signum's wave is the paper's with 4,096 samples, and is longer or less regular with fewer.

- id: nsd-fig7-gain
  source: nsd
  where: Figure 7, the losses
  says: >-
    Muon's gain is about 1.2.
  headline: >-
    Muon gains little in our runs too, but its best gain is larger than the paper's.

- id: nsd-fig7-lags
  source: nsd
  where: Figure 7, the lags
  says: >-
    Muon's half-period also lengthens at high momentum: the paper's run has $k^*=2$ at $\beta=0.9$, and 6 at 0.99.
  headline: >-
    Muon's wave lengthens as the paper says in most settings.

- id: book-stability-ratio
  source: book
  where: The stability ratio
  says: >-
    In the valley, $S^m=S\,B$ is below 1 while the floor is stable, and exactly 1 on the two-cycle, for every momentum.
  headline: >-
    A version of the sharpness ratio that is 1 at the edge of stability for every momentum.

- id: book-onset-on-network
  source: book
  where: The stability ratio on a network
  says: >-
    A network starts to oscillate when $S^m_t$ reaches 1, which is when $S_t$ reaches $(1+\beta)/(1-\beta)$.

- id: book-flow-energy
  source: book
  where: The flow's energy
  says: >-
    On any smooth loss the flow loses energy, so it has no cycles and no edge of stability.
  headline: >-
    With infinitely small steps there is an energy that can only fall, so no oscillation can last.

- id: book-flow-valley
  source: book
  where: The flow in the valley
  says: >-
    In the valley, the flow has full speed at every memory, up to a bounded delay.

- id: book-solver-rings
  source: book
  where: The solver's own edge
  says: >-
    At the paper's tolerances, our solver feeds a swing that the flow would damp.

- id: book-sign-stall
  source: book
  where: SignGD's trap on a network
  says: >-
    Without momentum, descent by signs comes to a halt on a two-cycle, as it does in the rotated valley.

- id: book-polar
  source: book
  where: The polar factor
  says: >-
    An oscillation in singular directions of its own takes nothing from Muon's mean step, however large it is.

- id: book-every-edge
  source: book
  where: Theorem F, the edge for every optimizer
  says: >-
    With its scale $P$ frozen, an optimizer is stable on a quadratic while $\gamma P\lambda<2$. The cases are known; the common form is ours.

- id: book-every-edge-on-network
  source: book
  where: Eight optimizers on a network
  says: >-
    At full batch, SGD, RMSprop, Adam and the normalised methods each settle at a stability ratio near 1.

- id: book-transformer
  source: book
  where: A small transformer
  says: >-
    On a small language model too, momentum gains a lot under NormGD and Signum, and little under Muon.

- id: book-advice
  source: book
  where: The verdict's advice
  says: >-
    Following the advice lowers the training loss four times in five, and does better than always taking $\beta=0.9$.

- id: book-share-and-gain
  source: book
  where: The gain as the batch grows
  says: >-
    At a tuned step size, momentum gains the more, the larger the share of oscillation in the gradient without it.
