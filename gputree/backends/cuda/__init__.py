"""The CUDA backend: every primitive as kernels, with rows and nodes on the device."""
