// Connector/C blocks in a TLS handshake and in the login after it, even through its non-blocking
// interface. A timer ends that by shutting the socket down, on a cancel or when time is up.
#pragma once

#include "pg/guard.h"

namespace tablesync::source {

class LoginWatch : pg::NonCopyable {
 public:
  explicit LoginWatch(long milliseconds);
  ~LoginWatch();

  static void Watch(int socket);
  [[nodiscard]] static bool IsOverdue();
};

}  // namespace tablesync::source
