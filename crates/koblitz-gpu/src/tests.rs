//! Faults injected between the pool and a real OpenCL queue.
