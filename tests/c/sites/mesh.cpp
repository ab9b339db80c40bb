// MPI calls from a method, a template and a lambda that the standard library calls.
#include <mpi.h>

#include <algorithm>
#include <vector>

namespace app {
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
}  // namespace app

int main() {
    MPI_Init(nullptr, nullptr);
    app::Mesh().swap(0);          // @swap
    double sum = app::total(1.0); // @total
    MPI_Finalize();
    return sum < 1;
}
