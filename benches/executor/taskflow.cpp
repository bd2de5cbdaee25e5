// Times C++ Taskflow on one shape, for reference. Its tasks pass no values, so they share an array.
//
// In: the number of tasks, then for each the number of its parents and those parents.
// Out: the median nanoseconds to build and to run, then the value of each task.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <taskflow/taskflow.hpp>
#include <vector>

int main() {
    using Clock = std::chrono::steady_clock;
    size_t count;
    std::cin >> count;
    std::vector<std::vector<size_t>> parents(count);
    for (auto& own : parents) {
        size_t length;
        std::cin >> length;
        own.resize(length);
        for (auto& parent : own) std::cin >> parent;
    }

    tf::Executor executor;
    std::vector<uint64_t> values(count);
    std::vector<std::chrono::nanoseconds> builds, runs;
    for (auto first = Clock::now(); Clock::now() - first < std::chrono::milliseconds(200);) {
        std::fill(values.begin(), values.end(), 0);
        auto start = Clock::now();
        tf::Taskflow graph;
        std::vector<tf::Task> tasks;
        for (size_t task = 0; task < count; task++) {
            tasks.push_back(graph.emplace([value = values.data(), own = &parents[task], task] {
                value[task] = 1;
                for (auto parent : *own) value[task] += value[parent];
            }));
            for (auto parent : parents[task]) tasks[parent].precede(tasks[task]);
        }
        auto built = Clock::now();
        executor.run(graph).wait();
        runs.push_back(Clock::now() - built);
        builds.push_back(built - start);
    }
    for (auto times : {builds, runs}) {
        std::sort(times.begin(), times.end());
        std::cout << times[times.size() / 2].count() << ' ';
    }
    for (auto value : values) std::cout << value << ' ';
}
