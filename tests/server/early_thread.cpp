// A library that starts a thread before main(), as OpenBLAS does.

#include <unistd.h>

#include <thread>

namespace {

[[gnu::constructor]] void start_thread() {
  std::thread([] {
    while (true) pause();
  }).detach();
}

}  // namespace
