#include "solvers/direct/cudss_library.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <variant>

#include "solvers/direct/factors.hpp"
#include "solvers/error.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::direct {
namespace {

void* open_library(const std::string& path) {
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* open_cudss() {
  const char* variable = std::getenv("WARMSOLVE_CUDSS");
  const std::string named = variable != nullptr ? variable : "";
  if (named == "off") throw Error(Fault::unsuitable, "cuDSS is switched off by WARMSOLVE_CUDSS");

  // The loader need not know the toolkit's folder.
  for (const char* needed : {"libcublas.so.", "libnvrtc.so."}) {
    const std::string name = text(needed, CUDART_VERSION / 1000);
    if (open_library(name) == nullptr) open_library(WARMSOLVE_CUDA_FOLDER "/" + name);
  }
  const std::string name = text("libcudss.so.", CUDSS_VERSION_MAJOR);
  const std::string built_with = WARMSOLVE_CUDSS_FOLDER "/" + name;
  std::error_code unreadable;
  void* library = open_library(!named.empty()                                    ? named
                               : std::filesystem::exists(built_with, unreadable) ? built_with
                                                                                 : name);
  if (library == nullptr) throw Error(Fault::unsuitable, text("cuDSS could not be loaded: ", dlerror()));
  return library;
}

template <class Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) throw Error(Fault::unsuitable, text("the library loaded as cuDSS has no ", name));
}

/// Minor releases have renumbered the settings and changed their defaults.
void check_release(void* library) {
  decltype(&cudssGetProperty) get_property = nullptr;
  find(library, "cudssGetProperty", get_property);
  int major = -1;
  int minor = -1;
  get_property(MAJOR_VERSION, &major);
  get_property(MINOR_VERSION, &minor);
  if (major != CUDSS_VERSION_MAJOR || minor != CUDSS_VERSION_MINOR) {
    throw Error(Fault::unsuitable, text("cuDSS ", major, ".", minor, " was found, but this build needs ",
                                        CUDSS_VERSION_MAJOR, ".", CUDSS_VERSION_MINOR));
  }
}

/// It is left open, since each handle closes it, and unloading OpenMP under its idle threads would crash.
std::string find_threading_layer(const CudssLibrary& cudss) {
  Dl_info place{};
  if (dladdr(reinterpret_cast<void*>(cudss.create), &place) == 0) return {};
  const std::string path = std::filesystem::path(place.dli_fname)
                               .replace_filename(text("libcudss_mtlayer_gomp.so.", CUDSS_VERSION_MAJOR));
  return open_library(path) != nullptr ? path : "";
}

CudssLibrary load() {
  void* library = open_cudss();
  check_release(library);
  CudssLibrary cudss{};
  find(library, "cudssCreate", cudss.create);
  find(library, "cudssDestroy", cudss.destroy);
  find(library, "cudssSetStream", cudss.set_stream);
  find(library, "cudssSetThreadingLayer", cudss.set_threading_layer);
  find(library, "cudssSetJitCacheDir", cudss.set_jit_cache_dir);
  find(library, "cudssSetDeviceMemHandler", cudss.set_device_mem_handler);
  find(library, "cudssConfigCreate", cudss.config_create);
  find(library, "cudssConfigDestroy", cudss.config_destroy);
  find(library, "cudssConfigSet", cudss.config_set);
  find(library, "cudssDataCreate", cudss.data_create);
  find(library, "cudssDataDestroy", cudss.data_destroy);
  find(library, "cudssDataGet", cudss.data_get);
  find(library, "cudssMatrixCreateCsr", cudss.matrix_create_csr);
  find(library, "cudssMatrixCreateDn", cudss.matrix_create_dn);
  find(library, "cudssMatrixDestroy", cudss.matrix_destroy);
  find(library, "cudssMatrixSetValues", cudss.matrix_set_values);
  find(library, "cudssExecute", cudss.execute);
  cudss.threading_layer = find_threading_layer(cudss);
  return cudss;
}

const std::variant<CudssLibrary, Error>& loaded() {
  static std::variant<CudssLibrary, Error> outcome = []() -> std::variant<CudssLibrary, Error> {
    try {
      return load();
    } catch (const Error& error) {
      return error;
    }
  }();
  return outcome;
}

}  // namespace

const CudssLibrary& cudss_library() {
  if (const auto* error = std::get_if<Error>(&loaded())) throw Error(*error);
  return std::get<CudssLibrary>(loaded());
}

std::string cudss_absence() {
  const auto* error = std::get_if<Error>(&loaded());
  return error != nullptr ? error->what() : "";
}

}  // namespace warmsolve::solvers::direct
