// Which foreign tables a local query has read.
#pragma once

#include "pg/spi.h"

namespace tablesync::pg {

// While this object lives, each foreign scan that starts is noted, also within functions.
class ForeignScanLog : NonCopyable {
 public:
  explicit ForeignScanLog(std::set<ForeignRead>& scans);
  ~ForeignScanLog();

 private:
  std::set<ForeignRead>* outer_;
};

}  // namespace tablesync::pg
