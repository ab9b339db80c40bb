// Turns a fault into an exception, as some solvers do to name the equation that failed.
#include <mpi.h>

#include <csignal>
#include <cstdio>
#include <vector>

struct Fault {
    int number;
};

int main() {
    MPI_Init(nullptr, nullptr);
    std::vector<char> room(1 << 18);
    stack_t stack{room.data(), 0, room.size()};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_flags = SA_NODEFER | SA_ONSTACK;
    action.sa_handler = [](int number) { throw Fault{number}; };
    sigaction(SIGSEGV, &action, nullptr);
    for (int turn = 0; turn < 2; turn++) try {
            int *volatile place = nullptr;
            *place = turn;
        } catch (Fault fault) {
            std::printf("caught %d\n", fault.number);
        }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
