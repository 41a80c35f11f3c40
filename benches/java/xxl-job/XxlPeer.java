import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.handler.IJobHandler;

/** xxl-job-core with no-op handlers, for xxl-bench. It listens on every address. */
public final class XxlPeer {
    private XxlPeer() {}

    /** Takes the log directory, the admin, the token, the port and the number of jobs. */
    public static void main(String[] arguments) throws Exception {
        IJobHandler noOp = new IJobHandler() {
            @Override
            public void execute() {}
        };
        for (int job = 0; job < Integer.parseInt(arguments[4]); job++) {
            XxlJobExecutor.registJobHandler("job" + job, noOp);
        }
        XxlJobExecutor executor = new XxlJobExecutor();
        executor.setLogPath(arguments[0]);
        executor.setAdminAddresses(arguments[1]);
        executor.setAccessToken(arguments[2]);
        executor.setPort(Integer.parseInt(arguments[3]));
        executor.setAppname("benchmark");
        executor.setIp("127.0.0.1");
        executor.start();
        System.in.readAllBytes();
        System.exit(0);
    }
}
