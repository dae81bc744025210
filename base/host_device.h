#pragma once

// Marks a function that both the host and CUDA kernels call.
#ifdef __CUDACC__
#define BATON_HOST_DEVICE __host__ __device__
#else
#define BATON_HOST_DEVICE
#endif
