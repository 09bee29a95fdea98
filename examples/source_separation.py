"""
Separating two sounds
=====================

Separate a melody from drums in one channel, by NMF of the power spectrogram.

Each source's spectra are learned from a recording of it alone. A new mixture is then
explained by both sets, and each source takes its share of every cell. Under the
Itakura-Saito loss that is the posterior mean: Fevotte, Bertin and Durrieu (2009).

Run ``python examples/source_separation.py``. It writes three .wav files.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.io import wavfile
from scipy.signal import ShortTimeFFT, butter, get_window, sosfilt

from ksparse import NMF

RATE, BEAT, N_BEATS = 8000, 2000, 24
FOURIER = ShortTimeFFT(get_window("hann", 512), hop=128, fs=RATE)
TIME = np.arange(BEAT) / RATE


def melody(rng):
    """Plucked notes of five pitches, with overtones."""
    pitches = 220 * 2 ** (rng.permutation(np.resize([0, 3, 5, 7, 10], N_BEATS)) / 12)
    phases = 2 * np.pi * pitches[:, None] * TIME
    notes = sum(np.sin(overtone * phases) / overtone for overtone in range(1, 9))
    return (notes * np.exp(-6 * TIME) * np.minimum(1, 100 * TIME)).ravel()


def drums(rng):
    """Bursts of noise in two bands, which both overlap the melody's."""
    bands = [
        butter(2, band, "band", fs=RATE, output="sos")
        for band in ([100, 700], [600, 3000])
    ]
    hits = [
        sosfilt(bands[i], rng.normal(size=BEAT)) for i in rng.integers(2, size=N_BEATS)
    ]
    return np.roll(3 * np.array(hits) * np.exp(-20 * TIME), BEAT // 3).ravel()


def power(sound):
    """A row for each moment. The floor keeps silence from mattering."""
    return np.abs(FOURIER.stft(sound).T) ** 2 + 0.01


def decibels(source, estimate):
    return 10 * np.log10(np.sum(source**2) / np.sum((source - estimate) ** 2))


rng, options = np.random.default_rng(0), {"beta_loss": "itakura-saito", "tol": 1e-3}
players = {"melody": (melody, 6), "drums": (drums, 2)}
H = np.vstack(
    [
        NMF(k, **options).fit(power(play(rng))).components_
        for play, k in players.values()
    ]
)

sources = {name: play(rng) for name, (play, _) in players.items()}
mixture = sum(sources.values())
model = NMF(init="custom", **options)
W = model.fit_transform(power(mixture), W=np.ones((len(power(mixture)), len(H))), H=H)
H = model.components_

sounds = {"mixture": mixture}
for (name, source), own in zip(
    sources.items(), (slice(6), slice(6, None)), strict=True
):
    share = (W[:, own] @ H[own]) / (W @ H)
    sounds[name] = FOURIER.istft(share.T * FOURIER.stft(mixture), k1=len(mixture))
    before, after = decibels(source, mixture), decibels(source, sounds[name])
    print(f"{name}: {before:.1f} dB in the mixture, {after:.1f} dB separated")

_, axes = plt.subplots(3, figsize=(8, 5.5), sharex=True, layout="constrained")
extent = FOURIER.extent(len(mixture))
for ax, (name, sound) in zip(axes, sounds.items(), strict=True):
    samples = (sound / np.abs(mixture).max()).astype(np.float32)
    wavfile.write(f"{name}.wav", RATE, samples)
    levels = np.log10(power(sound).T)
    ax.imshow(levels, origin="lower", aspect="auto", extent=extent, vmin=-1, vmax=4)
    ax.set(title=name, ylabel="Hz")
axes[-1].set_xlabel("seconds")
plt.savefig("source_separation.png")
