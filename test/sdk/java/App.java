import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import java.util.concurrent.locks.LockSupport;

/** Works under the Java SDK, which is configured by its environment, until its input ends. */
public class App {
    static volatile Object kept;

    static long plantedHot() {
        long sum = 0;
        for (long i = 0; i < 10_000_000; i++) {
            sum += i * i % 7;
        }
        return sum;
    }

    static void plantedAlloc() {
        for (int i = 0; i < 4000; i++) {
            kept = new byte[1024];
        }
    }

    static void work() {
        while (true) {
            Pyroscope.LabelsWrapper.run(new LabelsSet("route", "checkout"), () -> {
                kept = plantedHot();
            });
            plantedAlloc();
            LockSupport.parkNanos(10_000_000);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread worker = new Thread(App::work);
        worker.setDaemon(true);
        worker.start();
        System.in.readAllBytes();
    }
}
