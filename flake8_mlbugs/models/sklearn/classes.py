"""Which class is which kind of step or estimator."""

from __future__ import annotations

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import alias, declare_class, declare_family
from flake8_mlbugs.domain import roles

registry.SHIPPED.transparent.update(["imblearn", "category_encoders", "xgboost", "lightgbm", "catboost"])
alias("sklearn.{cross_validation,grid_search}", "sklearn.model_selection")
alias("sklearn.preprocessing.Imputer", "sklearn.impute.SimpleImputer")
alias("sklearn.decomposition.RandomizedPCA", "sklearn.decomposition.PCA")
alias("xgboost.sklearn", "xgboost")
alias("lightgbm.sklearn", "lightgbm")
alias("category_encoders.{target_encoder,leave_one_out,cat_boost,woe,m_estimate}", "category_encoders")

declare_class([roles.LEARNS, roles.ENCODER, roles.COMPOSITE], bases=roles.STEP)
declare_class([roles.SCALER, roles.TARGET_ENCODER], bases=roles.LEARNS)
declare_class([roles.CLASSIFIER, roles.REGRESSOR, roles.CALIBRATOR, roles.SEARCH], bases=roles.ESTIMATOR)
declare_class(roles.OVER_SAMPLER, bases=roles.SAMPLER)

_CLASSES = {
    roles.SCALER: [
        "sklearn.preprocessing.{Standard,MinMax,MaxAbs,Robust}Scaler",
        "sklearn.preprocessing.{Quantile,Power}Transformer",
    ],
    roles.LEARNS: [
        "sklearn.preprocessing.KBinsDiscretizer sklearn.impute.{Simple,KNN,Iterative}Imputer",
        "sklearn.decomposition.{PCA,KernelPCA,IncrementalPCA,SparsePCA,TruncatedSVD,FastICA,NMF}",
        "sklearn.decomposition.{FactorAnalysis,LatentDirichletAllocation}",
        "sklearn.feature_selection.Select{KBest,Percentile,Fpr,Fdr,Fwe,FromModel}",
        "sklearn.feature_selection.{RFE,RFECV,VarianceThreshold,SequentialFeatureSelector}",
        "sklearn.feature_selection.GenericUnivariateSelect",
        "sklearn.feature_extraction.text.{CountVectorizer,TfidfVectorizer,TfidfTransformer}",
        "sklearn.manifold.{Isomap,LocallyLinearEmbedding,TSNE} category_encoders.CountEncoder",
        "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
        "sklearn.neighbors.NeighborhoodComponentsAnalysis",
        "sklearn.cross_decomposition.{PLSRegression,PLSCanonical,PLSSVD,CCA}",
        "sklearn.decomposition.{MiniBatchNMF,MiniBatchSparsePCA,DictionaryLearning}",
        "sklearn.kernel_approximation.Nystroem sklearn.cluster.FeatureAgglomeration",
    ],
    roles.TARGET_ENCODER: [
        "sklearn.preprocessing.TargetEncoder",
        "category_encoders.{Target,LeaveOneOut,CatBoost,WOE,MEstimate,JamesStein,Quantile}Encoder",
    ],
    roles.ENCODER: [
        "sklearn.preprocessing.{Label,OneHot,Ordinal}Encoder sklearn.preprocessing.{,Multi}LabelBinarizer",
        "sklearn.feature_extraction.DictVectorizer category_encoders.{OneHot,Ordinal,Binary,BaseN}Encoder",
    ],
    roles.STEP: [
        "sklearn.preprocessing.{Normalizer,Binarizer,FunctionTransformer,PolynomialFeatures}",
        "sklearn.feature_extraction.text.HashingVectorizer sklearn.feature_extraction.FeatureHasher",
    ],
    roles.COMPOSITE: ["sklearn.compose.ColumnTransformer sklearn.pipeline.FeatureUnion"],
    roles.PIPELINE: ["{sklearn,imblearn}.pipeline.Pipeline"],
    roles.CLASSIFIER: [
        "sklearn.linear_model.{LogisticRegression,LogisticRegressionCV,Perceptron}",
        "sklearn.linear_model.{Ridge,SGD,PassiveAggressive}Classifier sklearn.svm.{,Linear,Nu}SVC",
        "sklearn.ensemble.{RandomForest,ExtraTrees,AdaBoost,Bagging,Voting,Stacking}Classifier",
        "sklearn.ensemble.{,Hist}GradientBoostingClassifier sklearn.tree.{Decision,Extra}TreeClassifier",
        "sklearn.naive_bayes.{Gaussian,Multinomial,Bernoulli,Complement,Categorical}NB",
        "sklearn.neighbors.KNeighborsClassifier sklearn.neural_network.MLPClassifier",
        "sklearn.discriminant_analysis.{Linear,Quadratic}DiscriminantAnalysis",
        "sklearn.multiclass.OneVs{Rest,One}Classifier sklearn.gaussian_process.GaussianProcessClassifier",
        "sklearn.calibration.CalibratedClassifierCV",
        "imblearn.ensemble.{BalancedRandomForest,BalancedBagging,EasyEnsemble,RUSBoost}Classifier",
        "xgboost.XGB{,RF}Classifier lightgbm.LGBMClassifier catboost.CatBoostClassifier",
    ],
    roles.REGRESSOR: [
        "sklearn.linear_model.{LinearRegression,Ridge,Lasso,ElasticNet} sklearn.svm.SVR",
        "sklearn.ensemble.{RandomForest,GradientBoosting}Regressor sklearn.tree.DecisionTreeRegressor",
        "sklearn.cross_decomposition.{PLSRegression,PLSCanonical,CCA}",
        "xgboost.XGB{,RF}Regressor lightgbm.LGBMRegressor catboost.CatBoostRegressor",
    ],
    roles.TREES: [
        "sklearn.ensemble.{RandomForest,ExtraTrees,GradientBoosting,HistGradientBoosting}{Classifier,Regressor}",
        "{sklearn.tree.DecisionTree,xgboost.XGB,lightgbm.LGBM,catboost.CatBoost}{Classifier,Regressor}",
    ],
    roles.CALIBRATOR: [
        "sklearn.calibration.CalibratedClassifierCV sklearn.isotonic.IsotonicRegression",
        "sklearn.model_selection.TunedThresholdClassifierCV",
    ],
    roles.OVER_SAMPLER: [
        "imblearn.over_sampling.{SMOTE,SMOTENC,SMOTEN,ADASYN,RandomOverSampler}",
        "imblearn.over_sampling.{Borderline,KMeans,SVM}SMOTE imblearn.combine.SMOTE{ENN,Tomek}",
    ],
}
for _role, _names in _CLASSES.items():
    declare_class(_names, bases=_role)
    # A pasted fragment, or a notebook whose import cell is gone, uses the bare class name.
    for _name in registry.split(_names):
        if _name.startswith(("sklearn.", "imblearn.over")):
            registry.SHIPPED.customary_names.setdefault(_name.rpartition(".")[2], _name)

declare_class("{sklearn,imblearn}.pipeline.Pipeline", params="steps")
declare_class(
    "sklearn.model_selection.{Grid,HalvingGrid,Randomized,HalvingRandom}SearchCV",
    bases=roles.SEARCH,
    params="estimator",
)
declare_class("sklearn.base.{BaseEstimator,TransformerMixin}")
declare_family("imblearn.under_sampling", roles.SAMPLER)
declare_family(
    "sklearn.{linear_model,ensemble,tree,svm,naive_bayes,neural_network,kernel_ridge,multioutput,dummy}",
    roles.ESTIMATOR,
)
declare_class(
    [
        "sklearn.neighbors.KNeighborsRegressor sklearn.gaussian_process.GaussianProcessRegressor",
        "sklearn.ensemble.{ExtraTrees,AdaBoost,HistGradientBoosting}Regressor",
        "sklearn.neural_network.MLPRegressor sklearn.linear_model.SGDRegressor sklearn.svm.LinearSVR",
    ],
    bases=roles.REGRESSOR,
)
