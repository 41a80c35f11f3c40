import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;

/**
 * The workloads of src/workload.rs on ThreadPoolExecutor. Each line of input is "pool workload
 * workers producers capacity tasks", and is answered by a line of figures in nanoseconds.
 */
public final class PoolBench {
    private static final int BATCH = 1_000;

    private final List<Worker> workers = new CopyOnWriteArrayList<>();
    private final ThreadPoolExecutor pool;
    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1);

    public static void main(String[] arguments) throws Exception {
        // A failure must end the JVM, which the pools' threads would otherwise keep alive.
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            int[] sizes = Arrays.stream(words).skip(2).mapToInt(Integer::parseInt).toArray();
            var bench = new PoolBench(words[0], sizes[0], sizes[2]);
            bench.pass(words[1], sizes[1], sizes[3] / 5);
            String figures = bench.pass(words[1], sizes[1], sizes[3]);
            bench.close();
            System.out.println(figures);
        }
    }

    private PoolBench(String kind, int threads, int capacity) {
        BlockingQueue<Runnable> queue = kind.startsWith("jdk-array")
                ? new ArrayBlockingQueue<>(capacity)
                : new LinkedBlockingQueue<>(capacity);
        pool = kind.endsWith("-timed")
                ? new TimedPool(threads, queue)
                : new ThreadPoolExecutor(threads, threads, 1, TimeUnit.MINUTES, queue);
        pool.setThreadFactory(loop -> {
            var worker = new Worker(loop);
            workers.add(worker);
            return worker;
        });
        pool.setRejectedExecutionHandler((task, full) -> {
            try {
                queue.put(task);
            } catch (InterruptedException interrupted) {
                throw new RejectedExecutionException(interrupted);
            }
        });
        pool.prestartAllCoreThreads();
        timer.setRemoveOnCancelPolicy(true);
    }

    private void close() throws InterruptedException {
        timer.shutdownNow();
        pool.shutdown();
        require(pool.awaitTermination(30, TimeUnit.SECONDS), "the pool did not stop");
    }

    private String pass(String workload, int producers, int tasks) throws Exception {
        return switch (workload) {
            case "fire", "contend" -> fire(producers, tasks, n -> pool.execute(() -> tally(n)));
            case "fat" -> fire(producers, tasks,
                    n -> pool.execute(new Fat(n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n)));
            case "busy" -> fire(producers, tasks, n -> pool.execute(() -> busy(n)));
            case "handles" -> batches(tasks, false);
            case "deadline" -> batches(tasks, true);
            case "round-trip" -> roundTrips(tasks);
            case "wake" -> wakes(tasks);
            default -> throw new IllegalArgumentException(workload);
        };
    }

    private String fire(int producers, int tasks, LongConsumer submit) throws InterruptedException {
        long goal = total() + expected(tasks);
        long share = tasks / producers;
        long start = System.nanoTime();
        var others = new ArrayList<Thread>();
        for (int producer = 1; producer < producers; producer++) {
            long first = producer * share + 1;
            var thread = new Thread(() -> produce(first, share, submit));
            thread.start();
            others.add(thread);
        }
        produce(1, share, submit);
        for (Thread thread : others) {
            thread.join();
        }
        while (total() < goal) {
            require(System.nanoTime() - start < TimeUnit.SECONDS.toNanos(30), "some tasks never ran");
            LockSupport.parkNanos(20_000);
        }
        require(total() == goal, "some tasks ran twice");
        return nanosEach(start, tasks);
    }

    private static void produce(long first, long count, LongConsumer submit) {
        for (long number = first; number < first + count; number++) {
            submit.accept(number);
        }
    }

    private String batches(int tasks, boolean deadlines) throws Exception {
        long sum = 0;
        long start = System.nanoTime();
        for (long first = 1; first <= tasks; first += BATCH) {
            sum += batch(first, deadlines);
        }
        require(sum == expected(tasks), "results went missing");
        return nanosEach(start, tasks);
    }

    private long batch(long first, boolean deadlines) throws Exception {
        var handles = new ArrayList<Future<Long>>(BATCH);
        var alarms = new ArrayList<Future<?>>(deadlines ? BATCH : 0);
        for (int i = 0; i < BATCH; i++) {
            long number = first + i;
            Future<Long> handle = pool.submit(() -> number);
            handles.add(handle);
            if (deadlines) {
                alarms.add(timer.schedule(() -> handle.cancel(true), 30, TimeUnit.SECONDS));
            }
        }
        long sum = 0;
        for (int i = 0; i < BATCH; i++) {
            sum += handles.get(i).get();
            if (deadlines) {
                alarms.get(i).cancel(false);
            }
        }
        return sum;
    }

    private String roundTrips(int tasks) throws Exception {
        long[] samples = new long[tasks];
        for (int i = 0; i < tasks; i++) {
            long number = i;
            long start = System.nanoTime();
            long result = pool.submit(() -> number).get();
            samples[i] = System.nanoTime() - start;
            require(result == number, "a handle gave another task's result");
        }
        return quantile(samples, 0.5) + " " + quantile(samples, 0.99);
    }

    private String wakes(int tasks) throws Exception {
        long[] samples = new long[tasks];
        for (int i = 0; i < tasks; i++) {
            Thread.sleep(1);
            long start = System.nanoTime();
            Callable<Long> task = () -> System.nanoTime() - start;
            samples[i] = pool.submit(task).get();
        }
        return quantile(samples, 0.5);
    }

    private static void busy(long number) {
        long start = System.nanoTime();
        while (System.nanoTime() - start < 5_000) {
            // The work is reading the clock, as on the Rust side.
        }
        tally(number);
    }

    private static void tally(long number) {
        ((Worker) Thread.currentThread()).add(Worker.TALLY, number);
    }

    private long total() {
        return workers.stream().mapToLong(worker -> worker.counters.get(Worker.TALLY)).sum();
    }

    private static long expected(long tasks) {
        return tasks * (tasks + 1) / 2;
    }

    private static String nanosEach(long start, int tasks) {
        return Double.toString((System.nanoTime() - start) / (double) tasks);
    }

    private static String quantile(long[] samples, double quantile) {
        Arrays.sort(samples);
        return Long.toString(samples[(int) (samples.length * quantile)]);
    }

    private static void require(boolean condition, String failure) {
        if (!condition) {
            throw new IllegalStateException(failure);
        }
    }

    /** A thread with counters that only it writes, padded to keep them off others' cache lines. */
    private static final class Worker extends Thread {
        static final int PADDING = 16;
        static final int BUCKETS = Long.SIZE + 1;
        static final int TALLY = PADDING;
        static final int WAITED = TALLY + 1;
        static final int RAN = WAITED + BUCKETS;

        final AtomicLongArray counters = new AtomicLongArray(RAN + BUCKETS + PADDING);

        Worker(Runnable loop) {
            super(loop);
        }

        void add(int counter, long amount) {
            counters.setOpaque(counter, counters.getPlain(counter) + amount);
        }
    }

    /** Keeps per-thread histograms of waiting and running time: the least a monitored pool does. */
    private static final class TimedPool extends ThreadPoolExecutor {
        TimedPool(int threads, BlockingQueue<Runnable> queue) {
            super(threads, threads, 1, TimeUnit.MINUTES, queue);
        }

        @Override
        public void execute(Runnable task) {
            long submitted = System.nanoTime();
            super.execute(() -> {
                long started = System.nanoTime();
                task.run();
                long ended = System.nanoTime();
                var worker = (Worker) Thread.currentThread();
                worker.add(Worker.WAITED + Long.numberOfLeadingZeros(started - submitted), 1);
                worker.add(Worker.RAN + Long.numberOfLeadingZeros(ended - started), 1);
            });
        }
    }

    private record Fat(long a, long b, long c, long d, long e, long f, long g, long h,
            long i, long j, long k, long l, long m, long n, long o, long p) implements Runnable {
        @Override
        public void run() {
            tally(p);
        }
    }
}
