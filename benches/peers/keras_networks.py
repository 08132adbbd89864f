"""The timed presets in Keras. Set KERAS_BACKEND before importing this."""

from typing import Any

import keras
from keras import layers

from workloads import Workload


def caisson(x: Any) -> Any:
    for filters, kernel in ((6, 4), (4, 4), (5, 8)):
        x = layers.MaxPool1D(2)(layers.Conv1D(filters, kernel, activation="relu")(x))
    return layers.Dense(16, "relu")(layers.Dense(48, "relu")(layers.Flatten()(x)))


def msff(x: Any) -> Any:
    def branch(x: Any, first: int) -> Any:
        for filters, kernel in ((16, first), (32, 2)):
            x = layers.BatchNormalization()(layers.Conv1D(filters, kernel, padding="same")(x))
            x = layers.MaxPool1D(16)(layers.ReLU()(x))
        return layers.Flatten()(x)

    return layers.Dropout(0.5)(layers.Concatenate()([branch(x, kernel) for kernel in (2, 16, 64, 128)]))


def mscnn_mha(x: Any) -> Any:
    def branch(x: Any, kernel: int) -> Any:
        for filters in (32, 64, 128):
            x = layers.LeakyReLU(0.01)(layers.Conv1D(filters, kernel, padding="same")(x))
            x = layers.BatchNormalization()(layers.MaxPool1D(kernel, 1, "same")(x) if kernel > 1 else x)
        return x

    x = layers.Concatenate()([branch(x, kernel) for kernel in (1, 2, 4)])
    token = layers.Dense(384)(keras.ops.zeros_like(x[:, :1, :1]))  # Its bias is the class token.
    x = layers.Concatenate(1)([token, x])
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64, dropout=0.1)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(384)(layers.Dropout(0.3)(layers.Dense(256, "relu")(x))))
    return layers.LeakyReLU(0.01)(layers.Dropout(0.3)(layers.Dense(256)(x[:, 0])))


def network(workload: Workload) -> Any:
    body = {"caisson-cnn": caisson, "msff-cnn": msff, "mscnn-mha": mscnn_mha}[str(workload.model)]
    x = keras.Input((workload.samples, workload.channels))
    return keras.Model(x, layers.Dense(workload.classes)(body(x)))
