// Loaded ahead of AddressSanitizer, so that a server that was not built for it can run under it.
#include <dlfcn.h>

extern "C" {

// If the sanitizer misses this function, it asks glibc why, and deadlocks in the constructor of a
// TLS library.
char* swift_demangle() { return nullptr; }

// mysql_fdw asks for RTLD_DEEPBIND, which the sanitizer refuses.
void* dlopen(const char* file, int mode) noexcept {
  const auto next = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  return next(file, mode & ~RTLD_DEEPBIND);
}
}
