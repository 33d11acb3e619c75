#include "source/mysql/socket_watch.h"

#include <sys/socket.h>

namespace tablesync::source {
namespace {

constexpr int kPeriodMilliseconds = 100;

volatile sig_atomic_t watched_socket = -1;
TimestampTz limit = 0;

// Runs in a signal handler.
void Check() {
  const bool must_stop = QueryCancelPending != 0 || ProcDiePending != 0 || SocketWatch::IsOverdue();
  if (must_stop && watched_socket >= 0) shutdown(watched_socket, SHUT_RDWR);
}

TimeoutId Timer() {
  static const TimeoutId timer = pg::Call(RegisterTimeout, USER_TIMEOUT, Check);
  return timer;
}

}  // namespace

SocketWatch::SocketWatch(long milliseconds) {
  const TimestampTz now = GetCurrentTimestamp();
  watched_socket = -1;
  limit = TimestampTzPlusMilliseconds(now, milliseconds);
  pg::Call(enable_timeout_every, Timer(), TimestampTzPlusMilliseconds(now, kPeriodMilliseconds),
           kPeriodMilliseconds);
}

SocketWatch::~SocketWatch() { disable_timeout(Timer(), false); }

void SocketWatch::Watch(int socket) { watched_socket = socket; }

bool SocketWatch::IsOverdue() { return GetCurrentTimestamp() >= limit; }

}  // namespace tablesync::source
