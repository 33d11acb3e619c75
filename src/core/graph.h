// Orders tables so that each comes after those that it depends on.
#pragma once

#include <cstddef>
#include <set>
#include <vector>

namespace tablesync::core {

// For each node, the nodes that it depends on.
using Graph = std::vector<std::set<std::size_t>>;

// Keeps the given order where dependencies allow, and cuts a cycle where it closes.
std::vector<std::size_t> ParentsFirst(const Graph& parents);

// `node`, and all that depend on it directly or not.
std::set<std::size_t> WithDescendants(const Graph& parents, std::size_t node);

}  // namespace tablesync::core
