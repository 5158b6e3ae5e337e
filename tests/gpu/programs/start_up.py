"""start_up.py PAUSE_S: starts CUDA, cuBLAS and cuDNN, whose calls are long and far apart."""

import sys
import time

import torch

time.sleep(float(sys.argv[1]))
matrix = torch.randn(256, 256, device="cuda")
(matrix @ matrix).softmax(1).sort()
torch.nn.functional.conv2d(matrix.view(1, 4, 128, 128), torch.randn(4, 4, 3, 3, device="cuda"))
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    matrix.zero_()
torch.cuda.synchronize()
