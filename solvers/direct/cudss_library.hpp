#pragma once

#include <cudss.h>

#include <string>

namespace warmsolve::solvers::direct {

/// cuDSS's functions, found at run time so that the daemon starts without it.
struct CudssLibrary {
  decltype(&cudssCreate) create;
  decltype(&cudssDestroy) destroy;
  decltype(&cudssSetStream) set_stream;
  decltype(&cudssSetThreadingLayer) set_threading_layer;
  decltype(&cudssSetJitCacheDir) set_jit_cache_dir;
  decltype(&cudssSetDeviceMemHandler) set_device_mem_handler;
  decltype(&cudssConfigCreate) config_create;
  decltype(&cudssConfigDestroy) config_destroy;
  decltype(&cudssConfigSet) config_set;
  decltype(&cudssDataCreate) data_create;
  decltype(&cudssDataDestroy) data_destroy;
  decltype(&cudssDataGet) data_get;
  decltype(&cudssMatrixCreateCsr) matrix_create_csr;
  decltype(&cudssMatrixCreateDn) matrix_create_dn;
  decltype(&cudssMatrixDestroy) matrix_destroy;
  decltype(&cudssMatrixSetValues) matrix_set_values;
  decltype(&cudssExecute) execute;
  std::string threading_layer;  ///< Its path, or empty.
};

/// Loads it on the first call, for good. Throws Error if it is not available.
const CudssLibrary& cudss_library();

}  // namespace warmsolve::solvers::direct
