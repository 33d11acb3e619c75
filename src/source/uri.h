// A source's URI, as the options of a foreign server and a user mapping.
#pragma once

#include "source/foreign_server.h"

namespace tablesync::source {

struct Address {
  core::Dialect dialect;
  core::Options server_options;
  core::Options mapping_options;
  ServerNotes notes;
};

// No error repeats any part of the URI, which holds the password.
Address ParseUri(const std::string& uri);

}  // namespace tablesync::source
