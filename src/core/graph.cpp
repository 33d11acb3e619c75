#include "core/graph.h"

#include <algorithm>

namespace tablesync::core {

std::vector<std::size_t> ParentsFirst(const Graph& parents) {
  std::vector<std::size_t> order;
  std::vector<bool> seen(parents.size());
  for (std::size_t start = 0; start < parents.size(); ++start) {
    if (seen[start]) continue;
    seen[start] = true;
    std::vector<std::size_t> path{start};
    while (!path.empty()) {
      const auto& candidates = parents[path.back()];
      const auto next = std::find_if(candidates.begin(), candidates.end(),
                                     [&](std::size_t node) { return !seen[node]; });
      if (next == candidates.end()) {
        order.push_back(path.back());
        path.pop_back();
      } else {
        seen[*next] = true;
        path.push_back(*next);
      }
    }
  }
  return order;
}

std::set<std::size_t> WithDescendants(const Graph& parents, std::size_t node) {
  std::set<std::size_t> found{node};
  std::vector<std::size_t> pending{node};
  while (!pending.empty()) {
    const std::size_t parent = pending.back();
    pending.pop_back();
    for (std::size_t child = 0; child < parents.size(); ++child) {
      if (parents[child].contains(parent) && found.insert(child).second) pending.push_back(child);
    }
  }
  return found;
}

}  // namespace tablesync::core
