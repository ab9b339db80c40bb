// MPI calls from a method, a template and a lambda that the standard library calls.
// The namespace has the name of one of Rust's own crates.
#include <mpi.h>

#include <algorithm>
#include <vector>

namespace core {
struct Mesh {
    std::vector<int> cells{1, 2, 3};

    __attribute__((noinline)) void swap(int root) {
        std::for_each(cells.begin(), cells.end(), [root](int &cell) {  // @each
            MPI_Bcast(&cell, 1, MPI_INT, root, MPI_COMM_WORLD);        // @lambda
        });
        cells.reserve(4);
    }
};

template <typename T> __attribute__((noinline)) T total(T value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);  // @template
    return value;
}
}  // namespace core

int main() {
    MPI_Init(nullptr, nullptr);
    core::Mesh().swap(0);          // @swap
    double sum = core::total(1.0); // @total
    MPI_Finalize();
    return sum < 1;
}
