"""Each equation as the papers write it: slow, in float64, one frequency at a time."""

import numpy as np


def stft(signal, size, hop):
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size)
    basis = np.exp(-2j * np.pi * np.outer(np.arange(size // 2 + 1), np.arange(size)) / size) / np.sqrt(size)
    padded = np.pad(signal, (size // 2, size + hop))
    return np.stack([basis @ (window * padded[t : t + size]) for t in range(0, len(signal) + hop, hop)], 1)


def wpe(y, taps, delay, iterations, exponent, stride):
    frames, channels = y.shape
    silence = np.zeros(channels)
    past = np.array(
        [np.concatenate([y[t - d] if t >= d else silence for d in range(delay, delay + taps)]) for t in range(frames)]
    )
    x, seen = y, range(0, frames, stride)
    for _ in range(iterations):
        power = np.sum(np.abs(x) ** 2, 1)
        weight = (power / power[::stride].mean() + 1e-4) ** -exponent
        r = sum(weight[t] * np.outer(past[t], past[t].conj()) for t in seen)
        p = sum(weight[t] * np.outer(past[t], y[t].conj()) for t in seen)
        g = np.linalg.solve(r + 1e-6 * np.trace(r) / len(r) * np.eye(len(r)), p)
        x = y - past @ g.conj()
    return x


def cacgmm(y, activity, iterations, stride):
    channels = y.shape[1]
    z = y / np.linalg.norm(y, axis=1, keepdims=True)
    posterior, quadratic, seen = activity / activity.sum(0), np.ones(activity.shape), range(0, len(y), stride)
    # The first M step weighs the frames by their length after whitening, as if B were the overall covariance.
    overall = np.linalg.inv(sum(np.outer(y[t], y[t].conj()) for t in seen))
    quadratic *= [(v.conj() @ overall @ v).real for v in z]
    for step in range(iterations):
        likelihood = np.zeros(activity.shape)
        for k in range(len(activity)):
            b = sum(posterior[k, t] * np.outer(z[t], z[t].conj()) / quadratic[k, t] for t in seen)
            quadratic[k] = [(v.conj() @ np.linalg.solve(b, v)).real for v in z]
            prior = posterior[k, ::stride].sum() / activity[k, ::stride].sum()
            likelihood[k] = prior / np.linalg.det(b).real / quadratic[k] ** channels
        if step < iterations - 1:
            likelihood *= activity
        posterior = likelihood / likelihood.sum(0)
    return posterior


def covariance(y, mask):
    return sum(m * np.outer(v, v.conj()) for m, v in zip(mask, y, strict=True))


def souden_mvdr(target, noise, power=1):
    ratio = np.linalg.matrix_power(np.linalg.inv(noise) @ target, power)
    return ratio / np.trace(ratio)


def blind_analytic_gain(w, noise):
    return np.sqrt((w.conj() @ noise @ noise @ w).real / len(w)) / (w.conj() @ noise @ w).real


def post_mask(beam, target, rivals, noise_power, floor):
    power = np.abs(beam) ** 2
    padded = np.pad(power, 1, "edge"), np.pad(power * (1 - rivals), 1, "edge")
    total, own, gains = np.zeros((3, *beam.shape))
    for f, t in np.ndindex(beam.shape):
        total[f, t], own[f, t] = (values[f : f + 3, t : t + 3].mean() for values in padded)
        late = sum(0.15 * 0.25 * 0.75**lag * total[f, t - 4 - lag] for lag in range(min(16, t - 3)))
        wiener = (own[f, t] - noise_power[f] - late) / total[f, t]
        gains[f, t] = max(np.sqrt(max(wiener, 0) * target[f, t]), floor)
    return gains
