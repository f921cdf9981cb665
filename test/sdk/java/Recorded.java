import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Configuration;
import jdk.jfr.Recording;

/** Records itself with the JDK's own recorder, in several chunks, into the file named. */
public class Recorded {
    static volatile Object kept;

    static long plantedHot() {
        long sum = 0;
        for (long i = 0; i < 1_000_000; i++) {
            sum += i * i % 7;
        }
        return sum;
    }

    static void work() {
        for (long end = System.nanoTime() + 400_000_000; System.nanoTime() < end; ) {
            kept = plantedHot();
            kept = new byte[1 << 18];
        }
        LockSupport.parkNanos(30_000_000);
    }

    public static void main(String[] args) throws Exception {
        try (Recording whole = new Recording(Configuration.getConfiguration("profile"))) {
            whole.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(10));
            whole.enable("jdk.ObjectAllocationSample").with("throttle", "30/s");
            whole.start();
            work();
            try (Recording other = new Recording()) {
                other.start(); // begins another chunk
                work();
            }
            whole.dump(Path.of(args[0]));
        }
    }
}
