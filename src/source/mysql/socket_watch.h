// Connector/C blocks in a TLS handshake and in the login after it, even through its non-blocking
// interface, which has no way to read the binary log either. A timer ends that by shutting the
// socket down, on a cancel or when time is up.
#pragma once

#include "pg/guard.h"

namespace tablesync::source {

class SocketWatch : pg::NonCopyable {
 public:
  explicit SocketWatch(long milliseconds);
  ~SocketWatch();

  static void Watch(int socket);
  [[nodiscard]] static bool IsOverdue();
};

}  // namespace tablesync::source
