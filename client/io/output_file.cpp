#include "client/io/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "client/io/error.hpp"

namespace warmsolve::io {

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)), target_(path_) {
  struct stat old {};
  if (stat(path_.c_str(), &old) == 0) {
    if (!S_ISREG(old.st_mode)) throw Error(path_.native(), "cannot write: this is not a regular file");
    check(access(path_.c_str(), W_OK) == 0);
    target_ = canonical(path_);
  } else {
    check(errno == ENOENT);
  }
  temporary_ = target_.parent_path() / fmt::format(".warmsolve-{:08x}.part", std::random_device()());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  check(descriptor_ >= 0);
  if (S_ISREG(old.st_mode)) fchmod(descriptor_, old.st_mode & 0777);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    check(written >= 0);
    bytes.remove_prefix(written);
  }
}

void OutputFile::commit() {
  check(fsync(descriptor_) == 0 && std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) throw Error(path_.native(), "cannot write: {}", std::generic_category().message(errno));
}

}  // namespace warmsolve::io
