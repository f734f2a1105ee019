// Threads that work unevenly between barriers, after a serial start. The argument is their number.
import java.util.concurrent.CyclicBarrier;

public class Phases {
    static volatile long sink;

    static void work(long iterations) {
        long state = 1;
        for (long i = 0; i < iterations; i++)
            state = state * state + 3;
        sink = state;
    }

    public static void main(String[] arguments) throws Exception {
        Thread[] threads = new Thread[Integer.parseInt(arguments[0])];
        CyclicBarrier barrier = new CyclicBarrier(threads.length);
        work(100_000_000);
        for (int i = 0; i < threads.length; i++) {
            long iterations = i == 0 ? 30_000_000 : 20_000_000;
            threads[i] = new Thread(() -> {
                for (int round = 0; round < 15; round++) {
                    work(iterations);
                    try {
                        barrier.await();
                    } catch (Exception failure) {
                        throw new IllegalStateException(failure);
                    }
                }
            });
            threads[i].start();
        }
        for (Thread thread : threads)
            thread.join();
    }
}
