"""Networks as a researcher writes them: plain modules that know nothing of lfrig."""

import torch
from torch import nn
from torch.nn import functional as F


class Net(nn.Module):
    def __init__(self, scale=2, views=3):
        super().__init__()
        self.mix = nn.Conv2d(views**2 + 1, views**2, 3, padding=1)
        self.norm = nn.BatchNorm2d(views**2)
        self.gain = nn.Parameter(torch.tensor(0.01))

    def forward(self, lr, hr):
        up = F.interpolate(lr.flatten(1, 2), hr.shape[-2:], mode="bicubic")
        detail = self.norm(self.mix(torch.cat([up, hr], 1)))
        return (up + self.gain * detail).view(*lr.shape[:3], *hr.shape[-2:])


class Nearest(nn.Module):
    def forward(self, lr):
        return lr.repeat_interleave(2, -1).repeat_interleave(2, -2)


class Transposed(nn.Module):
    def forward(self, lr, hr):
        return Nearest()(lr).mT


class Broken(nn.Module):
    def forward(self, lr, hr):
        return lr + hr
