import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Properties;
import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicIntegerArray;
import org.quartz.CronScheduleBuilder;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobExecutionContext;
import org.quartz.Scheduler;
import org.quartz.TriggerBuilder;
import org.quartz.impl.StdSchedulerFactory;

/** Quartz's side of the scheduler benchmark. It does and prints what trial.rs describes. */
public final class QuartzBench {
  private static volatile long firstSecond = Long.MAX_VALUE;
  private static int jobs;
  private static int seconds;
  private static AtomicIntegerArray lateness;

  private QuartzBench() {}

  /** Notes how late it was called. */
  public static final class Note implements Job {
    @Override
    public void execute(JobExecutionContext context) {
      Instant due = context.getScheduledFireTime().toInstant();
      long micros = ChronoUnit.MICROS.between(due, Instant.now());
      long second = due.getEpochSecond() - firstSecond;
      if (second >= 0 && second < seconds) {
        int job = Integer.parseInt(context.getJobDetail().getKey().getName());
        // Quartz fires up to 2 ms early.
        lateness.set((int) second * jobs + job, (int) Math.max(1, micros));
      }
    }
  }

  /** Takes the batch size, the jobs, the seconds to measure and the seconds to warm up. */
  public static void main(String[] arguments) throws Exception {
    jobs = Integer.parseInt(arguments[1]);
    seconds = Integer.parseInt(arguments[2]);
    lateness = new AtomicIntegerArray(jobs * seconds);
    Properties settings = new Properties();
    settings.setProperty("org.quartz.jobStore.class", "org.quartz.simpl.RAMJobStore");
    settings.setProperty("org.quartz.jobStore.misfireThreshold", "60000");
    settings.setProperty("org.quartz.threadPool.threadCount", "10");
    settings.setProperty("org.quartz.scheduler.batchTriggerAcquisitionMaxCount", arguments[0]);

    long began = System.nanoTime();
    Scheduler scheduler = new StdSchedulerFactory(settings).getScheduler();
    for (int job = 0; job < jobs; job++) {
      String cron = seconds > 0 ? "* * * * * ?" : job % 60 + " " + job / 60 % 60 + " 3 29 2 ?";
      scheduler.scheduleJob(
          JobBuilder.newJob(Note.class).withIdentity(Integer.toString(job)).build(),
          TriggerBuilder.newTrigger().withSchedule(CronScheduleBuilder.cronSchedule(cron)).build());
    }
    scheduler.start();
    System.out.println((System.nanoTime() - began) / 1000);

    firstSecond = Instant.now().getEpochSecond() + Integer.parseInt(arguments[3]);
    Thread.sleep((firstSecond + seconds + 1) * 1000 - System.currentTimeMillis());
    StringJoiner line = new StringJoiner(" ");
    for (int slot = 0; slot < lateness.length(); slot++) {
      line.add(Integer.toString(lateness.get(slot)));
    }
    System.out.println(line);
    System.in.read();
    System.exit(0);
  }
}
