#include "source/sqlserver/errors.h"

#include "core/error.h"
#include "source/remote.h"

namespace tablesync::source {

namespace sqlstate = core::sqlstate;

std::string_view SqlStateOfSqlServer(int error) {
  switch (error) {
    case 102:
    case 105:
    case 156:
    case 1033:
      return sqlstate::kSyntaxError;
    case 207:
      return sqlstate::kUndefinedColumn;
    case 208:
      return sqlstate::kUndefinedTable;
    case 229:
    case 230:
    case 916:
      return sqlstate::kNoPrivilege;
    case 220:  // overflows, failed conversions, and a division by zero
    case 241:
    case 242:
    case 245:
    case 8114:
    case 8115:
    case 8134:
      return sqlstate::kDataException;
    case 596:  // the session was killed, or the server stops
    case 6005:
      return sqlstate::kConnectionFailure;
    case 1205:
      return sqlstate::kDeadlock;
    case 1222:
      return sqlstate::kLockNotAvailable;
    case 539:  // a table was altered, or rows moved, under the read
    case 601:
    case 3961:
      return sqlstate::kSerializationFailure;
    case 4060:
      return sqlstate::kUndefinedDatabase;
    case 18456:
      return sqlstate::kInvalidPassword;
    default:
      return sqlstate::kRemoteError;
  }
}

std::string HintOfSqlServer(int error) {
  if (error == 156 || error == 1033)
    return "A query becomes a subquery, which can have neither WITH nor ORDER BY. A view can have "
           "WITH.";
  if (error == 3952) return "Set ALLOW_SNAPSHOT_ISOLATION ON in each database that the job reads.";
  if (error == 41332)
    return "A memory-optimized table cannot be read in a snapshot. Leave it out with "
           "except_tables.";
  return HintFor(SqlStateOfSqlServer(error));
}

}  // namespace tablesync::source
