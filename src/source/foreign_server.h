// A foreign server, with the current role's login for it.
#pragma once

#include "source/drivers.h"

namespace tablesync::source {

struct Server {
  Oid oid;
  std::string name;
  std::string wrapper;
  const Driver* driver;  // null for a wrapper whose protocol we do not speak
  core::Options options;
};

Server DescribeServer(Oid oid);
Server RequireServer(const std::string& name);
void RequireUsage(const Server& server, const std::string& purpose);

core::Options OptionsOf(List* definitions);

// The server's options together with those of the current role's user mapping, under libpq's names.
core::Options LoginOptions(const Server& server);

// Without a password, a role could borrow the identity of the server's own account. Only a
// superuser may do that, or allow it. Returns whether the role needs one.
bool RequirePassword(const Server& server, const core::Options& login);
[[noreturn]] void RefuseWithoutPassword(const std::string& source, const char* why);

// How long a login may take, in milliseconds.
long LoginPatience(const core::Options& options);

// Keeps a connection's socket within the server's budget of file descriptors.
class SocketReservation : pg::NonCopyable {
 public:
  SocketReservation();
  ~SocketReservation() { ReleaseExternalFD(); }
};

}  // namespace tablesync::source
