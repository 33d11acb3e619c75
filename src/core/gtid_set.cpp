#include "core/gtid_set.h"

#include <cctype>
#include <cstdlib>

#include "core/text.h"

namespace tablesync::core {

GtidSet::GtidSet(std::string_view text) {
  for (const std::string& server : Split(text, ',')) {
    std::string uuid;
    std::string tag;
    for (const std::string& piece : Split(server, ':')) {
      const std::string part = Lower(Trim(piece));
      if (uuid.empty()) {
        uuid = part;
        std::erase(uuid, '-');
      } else if (part.empty() || std::isdigit(static_cast<unsigned char>(part[0])) == 0) {
        tag = ":" + part;
      } else {
        const std::string last = part.substr(part.find('-') + 1);
        ranges_[uuid + tag][std::strtoull(last.c_str(), nullptr, 10)] =
            std::strtoull(part.c_str(), nullptr, 10);
      }
    }
  }
}

bool GtidSet::Contains(const Gtid& gtid) const {
  const auto origin = ranges_.find(gtid.origin);
  if (origin == ranges_.end()) return false;
  const auto range = origin->second.lower_bound(gtid.number);
  return range != origin->second.end() && range->second <= gtid.number;
}

}  // namespace tablesync::core
