// Reads a source's URI. No error repeats any part of it, since it holds the password.
#pragma once

#include "source/drivers.h"

namespace tablesync::source {

struct Uri {
  const Driver* driver;
  Address address;
};

Uri ParseUri(const std::string& uri);

[[noreturn]] void RefuseUri(const std::string& why);

}  // namespace tablesync::source
